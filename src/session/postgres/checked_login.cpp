#include "session/postgres/checked_login.hpp"

#include <algorithm>

#include "protocol/crypto.hpp"
#include "session/checked_login.hpp"
#include "session/postgres/startup.hpp"

namespace cistern::session::postgres {
namespace {

// An unknown user gets a challenge like any other, so that names cannot be tried out.
pool::Secret secret_of(std::string_view name, const config::User* user) {
  if (user != nullptr && user->scram) return {{user->password, {}, *user->scram}};
  return {.keys = {.verifier = wire::ScramVerifier::decoy(name)}, .md5_hash = user != nullptr ? user->md5_hash : ""};
}

// The server would replace other characters, and Cistern would then never see the name as set.
std::shared_ptr<const policy::Settings> settings_naming(const std::string& application) {
  if (application.empty() || !std::ranges::all_of(application, [](char c) { return c >= ' ' && c <= '~'; }))
    return nullptr;
  return std::make_shared<const policy::Settings>(
      policy::Settings{{"application_name", protocol::to_hex(application)}});
}

}  // namespace

CheckedLogin::CheckedLogin(SessionContext& context, PooledServer& server, const wire::Startup& startup,
                           const config::User* user)
    : context_(context),
      server_(server),
      account_{std::string(startup.user), std::string(startup.database)},
      secret_(secret_of(startup.user, user)),
      scram_(secret_.keys.verifier, wire::make_nonce(), context.transport.client_binding()) {
  for (const auto& [name, value] : startup.parameters) {
    if (name == "application_name") {
      application_ = value;
    } else if (!name.starts_with("_pq_.")) {
      account_.parameters[std::string(name)] = value;
    }
  }
  constexpr std::size_t salt_size = 4;
  if (!secret_.md5_hash.empty()) md5_salt_ = protocol::random_bytes(salt_size);
  context_.to_client.append(md5_salt_.empty() ? scram_.request() : wire::md5_request(md5_salt_));
}

// The last answer stays at the head of the input until the server has been heard.
Step CheckedLogin::step_client(std::string_view input) {
  const auto answer = read_login_answer(context_, server_, input, true);
  if (const Step* const step = std::get_if<Step>(&answer)) return *step;
  const auto& message = std::get<wire::Message>(answer);
  if (stage_ == Stage::authenticating) {
    if (const std::optional<Step> step = authenticate(message)) return *step;
    secret_.keys.client_key = scram_.client_key();
    server_.open(account_, secret_, settings_naming(application_));
    stage_ = Stage::awaiting_server;
  }
  const std::shared_ptr<const pool::LoginResult> login = await_server_login(context_, server_);
  if (!login) return stalled;
  server_.accept_client(*login, application_);
  context_.policy->adopt_state(login->state, login->began);
  finish();
  return {message.size};
}

std::optional<Step> CheckedLogin::authenticate(const wire::Message& message) {
  using Verdict = wire::ScramServer::Verdict;
  if (login_must_wait(context_, server_, account_.user)) return stalled;
  std::string reply;
  const Verdict verdict = md5_salt_.empty() ? scram_.receive(message.body(), reply) : check_md5(message.body());
  if (verdict == Verdict::refused) {
    return refuse_login(context_, server_, account_.user,
                        {"28P01", 0, "password authentication failed for user " + rules::quote(account_.user)});
  }
  context_.to_client.append(reply);
  return verdict == Verdict::pending ? std::optional(Step{message.size}) : std::nullopt;
}

wire::ScramServer::Verdict CheckedLogin::check_md5(std::string_view answer) const {
  const bool is_right = protocol::same_secret(answer, wire::md5_proof(secret_.md5_hash, md5_salt_) + '\0');
  return is_right ? wire::ScramServer::Verdict::accepted : wire::ScramServer::Verdict::refused;
}

}  // namespace cistern::session::postgres
