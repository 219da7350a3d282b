#include "pool/postgres/settings.hpp"

#include <algorithm>
#include <charconv>
#include <sstream>

#include "protocol/crypto.hpp"
#include "protocol/hash.hpp"
#include "protocol/postgres/messages.hpp"

namespace cistern::pool::postgres {
namespace {

const std::string login_mark = "cistern.login_trigger";
const std::string application_name = "application_name";

// What the login trigger set. Where there is none, or the client has set nothing, the settings have no mark.
enum class TriggerSettings : std::uint8_t { unmarked, kept, undone };

TriggerSettings trigger_settings_in(const Settings* settings) {
  if (settings == nullptr || !settings->contains(login_mark)) return TriggerSettings::unmarked;
  return settings->at(login_mark).empty() ? TriggerSettings::undone : TriggerSettings::kept;
}

// Like RESET ALL, but it leaves the custom settings and those that are wanted, which the user may have no right to set.
std::string reset_others(const Settings& wanted) {
  std::string query =
      "RESET SESSION AUTHORIZATION; RESET ROLE; SELECT pg_catalog.set_config(name, NULL, false) FROM "
      "pg_catalog.pg_settings WHERE source = 'session' AND name !~ '^transaction_(?!timeout)' AND name NOT IN (''";
  for (const auto& [name, value] : wanted) query += ", '" + name + "'";
  return query + ");";
}

// A role may not be allowed to set what the login may.
bool needs_only_difference(const Settings* has, const Settings& wanted) {
  if (has == nullptr || !replaces_all(&wanted, has) || has->contains(login_mark) || wanted.contains(login_mark))
    return false;
  const Settings differing = difference(wanted, has);
  const auto role = has->find("role");
  return !differing.contains("session_authorization") && role != has->end() && role->second == protocol::to_hex("none");
}

std::string reset_query(const Settings* has, const Settings& wanted) {
  const TriggerSettings trigger = trigger_settings_in(&wanted);
  if (trigger == TriggerSettings::kept) return reset_others(wanted);
  const bool only_named =
      has == nullptr || (has->size() == 1 && wanted.contains(application_name) && has->contains(application_name));
  return only_named && trigger == TriggerSettings::unmarked ? ""
                                                            : "RESET ALL; RESET SESSION AUTHORIZATION; RESET ROLE;";
}

}  // namespace

std::string export_query(const std::set<std::string>& custom) {
  std::string query =
      "SELECT pg_catalog.string_agg(name || ' x' || pg_catalog.encode(pg_catalog.convert_to("
      "pg_catalog.current_setting(name, true), 'UTF8'), 'hex'), ' ') FROM (SELECT name FROM pg_catalog.pg_settings"
      " WHERE source = 'session' AND name !~ '^transaction_(?!timeout)'"
      " UNION SELECT 'role' UNION SELECT 'session_authorization'";
  query += " UNION SELECT '" + login_mark + "'";
  for (const std::string& name : custom) query += " UNION SELECT '" + name + "'";
  return query + ") s";
}

std::optional<Settings> read_export(std::span<const std::string> row) {
  if (row.size() != 1) return std::nullopt;
  Settings settings;
  std::istringstream words(row[0]);
  for (std::string name, value; words >> name >> value;) {
    if (!policy::is_plain_setting_name(name + value)) return std::nullopt;
    settings[name] = value.substr(1);
  }
  return settings;
}

void mark_unnamed(Settings& settings, std::string_view client) {
  settings["cistern.unnamed_" + std::to_string(protocol::hash(client))] = "";
}

bool can_restore(const PooledConnection& connection, const Settings* wanted) {
  const Settings* const has = connection.settings.get();
  if (has == nullptr) return true;
  if (trigger_settings_in(has) == TriggerSettings::undone && trigger_settings_in(wanted) != TriggerSettings::undone)
    return false;
  // Once a custom setting exists, no statement makes it unknown again. Nor does one bring back a trigger's value.
  const bool keeps_all =
      connection.reset_loss == ResetLoss::login && trigger_settings_in(wanted) == TriggerSettings::unmarked;
  return std::ranges::all_of(*has, [&](const auto& setting) {
    const bool must_stay = keeps_all || setting.first.find('.') != std::string::npos;
    return !must_stay || (wanted != nullptr && wanted->contains(setting.first));
  });
}

std::string restore_query(const Settings* has, const Settings* wanted) {
  const Settings none;
  Settings settings = wanted != nullptr ? *wanted : none;
  const bool adds_only = needs_only_difference(has, settings);
  std::string query = adds_only ? "" : reset_query(has, settings);
  if (adds_only) settings = difference(settings, has);
  const bool keeps_trigger = trigger_settings_in(wanted) == TriggerSettings::kept;
  const auto set = [&](const std::string& name) {
    const auto found = settings.find(name);
    if (found == settings.end()) return;
    const std::string value = "pg_catalog.convert_from(pg_catalog.decode('" + found->second + "', 'hex'), 'UTF8')";
    query += "SELECT pg_catalog.set_config('" + name + "', " + value + ", false)";
    if (keeps_trigger) query += " WHERE (pg_catalog.current_setting('" + name + "', true) = " + value + ") IS NOT TRUE";
    query += ';';
  };
  // The login may be allowed to set what the role may not. A short timeout could stop this very query.
  for (const auto& [name, value] : settings) {
    if (name != "role" && name != "session_authorization" && name != "statement_timeout") set(name);
  }
  for (const char* name : {"session_authorization", "role", "statement_timeout"}) set(name);
  return query;
}

bool has_login_triggers(std::string_view server_version) {
  constexpr unsigned first_version = 17;
  unsigned major = 0;
  std::from_chars(server_version.begin(), server_version.end(), major);
  return major >= first_version;
}

std::string mark_login_query() {
  return "SELECT pg_catalog.set_config('" + login_mark +
         "', 'on', false) FROM pg_catalog.pg_event_trigger WHERE evtevent = 'login' AND evtenabled <> 'D'";
}

std::string encode_lone_query(std::string_view text) {
  namespace wire = protocol::postgres;
  return wire::encode(wire::Parse{{}, text}) + wire::encode(wire::Bind{{}, {}, binary_results}) +
         wire::encode(wire::Execute{}) + std::string(wire::sync);
}

}  // namespace cistern::pool::postgres
