#include "web/dashboard.hpp"

#include "catalog/statement_count.hpp"
#include "web/api.hpp"

namespace cistern::web {
namespace {

constexpr std::chrono::seconds sample_interval{2};
constexpr std::size_t max_samples = 900;

Response refusal(Logins::Failure failure) {
  if (failure == Logins::Failure::too_many) return {429, "Too many logins have failed. Try again.\n"};
  return {401,
          failure == Logins::Failure::ended ? "The login has ended. Log in again.\n" : "Wrong user or password.\n"};
}

}  // namespace

void Dashboard::sample() {
  const cache::Instant now = std::chrono::steady_clock::now();
  const std::scoped_lock lock(mutex_);
  if (!history_.empty() && now - history_.back().time < sample_interval) return;
  const stats::Totals totals = proxy_.totals();
  history_.push_back({now, totals.served(), totals.relayed(), totals.net_spared(catalog::monitor_statements)});
  if (history_.size() > max_samples) history_.pop_front();
}

Response Dashboard::answer(const Request& request) {
  if (proxy_.settings.admin_password.empty()) return {403, "The dashboard is off. Set CISTERN_ADMIN_PASSWORD.\n"};
  const auto login = logins_.check(request.authorization, std::chrono::steady_clock::now());
  if (const auto* const failure = std::get_if<Logins::Failure>(&login)) return refusal(*failure);
  try {
    return answer_as(*std::get<const admin::Account*>(login), request);
  } catch (const rules::Mistake& mistake) {
    const bool denied = admin::Refusal::kind_of(mistake) == admin::Refusal::Kind::denied;
    return {denied ? 403U : 400U, std::string(mistake.what()) + '\n'};
  }
}

Response Dashboard::answer_as(const admin::Account& account, const Request& request) {
  if (request.path == "/api/login" && request.method == "POST")
    return {200, logins_.issue(account, std::chrono::steady_clock::now())};
  if (request.path == "/api/login" && request.method == "DELETE") {
    logins_.revoke(request.authorization);
    return {200, "Done.\n"};
  }
  admin::Console console(console_state_, account, Engine::mysql);
  if (request.path != "/api/state" || request.method != "GET") return call(console, request);

  boost::json::object state = read_state(console);
  state["may_write"] = account.may_write;
  boost::json::array& history = state["history"].emplace_array();
  const std::scoped_lock lock(mutex_);
  for (const Sample& sample : history_) {
    const std::chrono::duration<double> age = history_.back().time - sample.time;
    history.push_back(boost::json::object{{"age", age.count()},
                                          {"served", sample.served.calls},
                                          {"calls", sample.served.calls + sample.relayed.calls},
                                          {"saved_ms", sample.served.microseconds / 1000},
                                          {"database_ms", sample.relayed.microseconds / 1000},
                                          {"net_spared", sample.net_spared}});
  }
  return json_response(state);
}

}  // namespace cistern::web
