#include "web/dashboard.hpp"

#include <spdlog/spdlog.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "protocol/crypto.hpp"

namespace cistern::web {
namespace {

namespace json = boost::json;

constexpr std::chrono::seconds sample_interval{2};
constexpr std::size_t max_samples = 900;
constexpr int free_failures = 10;
constexpr std::chrono::milliseconds failure_cost{500};

constexpr std::array<std::pair<const char*, const char*>, 8> queries{{
    {"cache", "SELECT * FROM cache"},
    {"status", "SELECT * FROM status"},
    {"backends", "SELECT * FROM backends"},
    {"members", "SELECT * FROM members"},
    {"advice", "SELECT * FROM advice"},
    {"rules",
     "SELECT name, enabled, cache, ttl, calls, hit_rate FROM rules LEFT JOIN rule_stats USING (name) ORDER BY "
     "position"},
    {"digests", "SELECT * FROM digests ORDER BY database_ms + saved_ms DESC LIMIT 15"},
    {"bypasses", "SELECT * FROM bypasses WHERE reason <> 'not_a_read' ORDER BY calls DESC LIMIT 15"},
}};

json::array to_json(const admin::Result& result) {
  json::array rows;
  for (const admin::Row& row : result.rows) {
    json::object& object = rows.emplace_back(json::object()).as_object();
    for (std::size_t index = 0; index < row.size(); ++index) {
      json::value& value = object[result.columns[index].name];
      std::visit(
          [&]<typename Cell>(const Cell& cell) {
            if constexpr (!std::is_same_v<Cell, std::monostate>) value = cell;
          },
          row[index]);
    }
  }
  return rows;
}

}  // namespace

void Dashboard::sample() {
  const cache::Instant now = std::chrono::steady_clock::now();
  const std::scoped_lock lock(mutex_);
  if (!history_.empty() && now - history_.back().time < sample_interval) return;
  stats::Totals totals;
  proxy_.visit_recorders([&](stats::Recorder& recorder) { totals += recorder.totals(); });
  history_.push_back({now, totals.served(), totals.all()});
  if (history_.size() > max_samples) history_.pop_front();
}

// No response asks the browser to keep the login, so a request that another site causes carries none.
const admin::Account* Dashboard::log_in(const Request& request) const {
  constexpr std::string_view scheme = "Basic ";
  if (!request.authorization.starts_with(scheme)) return nullptr;
  const std::string login = protocol::from_base64(request.authorization.substr(scheme.size())).value_or("");
  for (const admin::Account& account : console_state_.accounts) {
    if (protocol::same_secret(protocol::sha256(login), protocol::sha256(account.name + ':' + account.password.get())))
      return &account;
  }
  spdlog::warn("the dashboard refused a login");
  return nullptr;
}

Response Dashboard::answer(const Request& request) {
  if (proxy_.settings.admin_password.empty()) return {403, "The dashboard is off. Set CISTERN_ADMIN_PASSWORD.\n"};
  const cache::Instant now = std::chrono::steady_clock::now();
  if (forgiven_at_ - now > free_failures * failure_cost) return {429, "Too many logins have failed. Try again.\n"};
  const admin::Account* const account = log_in(request);
  if (account == nullptr) {
    forgiven_at_ = std::max(forgiven_at_, now) + failure_cost;
    return {401, "Wrong user or password.\n"};
  }
  try {
    if (request.method == "GET" && request.path == "/api/state") return state(*account);
    if (request.method == "PUT" && request.path == "/api/rule") return switch_rule(*account, request.body);
  } catch (const rules::Mistake& mistake) {
    const bool denied = admin::Refusal::kind_of(mistake) == admin::Refusal::Kind::denied;
    return {denied ? 403U : 400U, std::string(mistake.what()) + '\n'};
  }
  return {404, "There is no such route.\n"};
}

Response Dashboard::state(const admin::Account& account) {
  admin::Console console(console_state_, account, Engine::mysql);
  json::object state{{"may_write", account.may_write}};
  for (const auto& [name, query] : queries) state[name] = to_json(console.execute(query));
  json::array& history = state["history"].emplace_array();
  const std::scoped_lock lock(mutex_);
  for (const Sample& sample : history_) {
    const std::chrono::duration<double> age = history_.back().time - sample.time;
    history.push_back(json::object{{"age", age.count()},
                                   {"served", sample.served.calls},
                                   {"calls", sample.all.calls},
                                   {"saved_ms", sample.served.microseconds / 1000}});
  }
  return {200, json::serialize(state), "application/json"};
}

Response Dashboard::switch_rule(const admin::Account& account, const std::string& body) {
  json::error_code error;
  const json::value change = json::parse(body, error);
  const json::value* const name = change.find_pointer("/name", error);
  const json::value* const enabled = change.find_pointer("/enabled", error);
  if (name == nullptr || enabled == nullptr || !name->is_string() || !enabled->is_bool())
    throw rules::Mistake(R"(send {"name": "RULE", "enabled": true or false})");
  const admin::Row values{admin::number(enabled->get_bool()), std::string(name->get_string())};
  admin::Console console(console_state_, account, Engine::mysql);
  const bool found = console.execute("UPDATE rules SET enabled = ? WHERE name = ?", values).affected > 0;
  return found ? Response{200, "Done.\n"} : Response{404, "There is no such rule.\n"};
}

}  // namespace cistern::web
