#include "session/postgres/login_name.hpp"

#include "protocol/crypto.hpp"

namespace cistern::session::postgres {
namespace {

const std::string setting = "application_name";

}  // namespace

void LoginName::logged_in(std::string name, std::string of_connections) {
  name_ = std::move(name);
  of_connections_ = std::move(of_connections);
}

void LoginName::sent(const analysis::Effects& effects) {
  stage_ = is_reset_by(effects) && stage_ != Stage::restored_ahead ? Stage::reset : Stage::kept;
}

// A deferred BEGIN may come next, and its rollback must not undo the SET.
bool LoginName::deferred_sent(const analysis::Effects& effects) {
  if (!is_reset_by(effects)) return false;
  stage_ = Stage::restored_ahead;
  state_.statements.forget_server();
  state_.pipeline.inject(wire::encode_query(set_query()), Kind::query, Disposition::deferred);
  return true;
}

void LoginName::check(pool::Settings& settings) {
  if (!name_.empty() && settings.try_emplace(setting, protocol::to_hex(name_)).second) stage_ = Stage::reset;
}

bool LoginName::restore() {
  if (std::exchange(stage_, Stage::kept) != Stage::reset) return false;
  state_.pipeline.run({.text = set_query()});
  return true;
}

std::string LoginName::own_report(const wire::Message& report) const {
  protocol::Reader reader(report.body());
  if (reader.c_string() != setting) return std::string(report.bytes);
  std::string_view value = reader.c_string();
  if (stage_ == Stage::reset && value == of_connections_) value = name_;
  return value == state_.reports.value(setting) ? std::string() : wire::encode_parameter_status(setting, value);
}

// Unlike set_config(), it takes no snapshot.
std::string LoginName::set_query() const {
  std::string query = "SET application_name = E'";
  for (const char each : name_) query.append(each == '\'' || each == '\\' ? 2 : 1, each);
  return query + '\'';
}

}  // namespace cistern::session::postgres
