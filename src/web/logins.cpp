#include "web/logins.hpp"

#include <spdlog/spdlog.h>

#include "protocol/crypto.hpp"

namespace cistern::web {
namespace {

constexpr int free_failures = 10;
constexpr std::chrono::milliseconds failure_cost{500};
constexpr std::string_view token_scheme = "Bearer ";

}  // namespace

std::variant<const admin::Account*, Logins::Failure> Logins::check(std::string_view authorization, cache::Instant now) {
  // A token cannot be guessed, so somebody who tries passwords does not lock its holder out.
  if (authorization.starts_with(token_scheme)) {
    const auto found = tokens_.find(protocol::sha256(authorization));
    if (found == tokens_.end()) return Failure::ended;
    Token& token = found->second;
    if (now - token.used > idle_limit || token.password_hash != protocol::sha256(token.account->password.get()))
      return Failure::ended;
    token.used = now;
    return token.account;
  }
  if (forgiven_at_ - now > free_failures * failure_cost) return Failure::too_many;
  if (const admin::Account* const account = by_password(authorization)) return account;
  forgiven_at_ = std::max(forgiven_at_, now) + failure_cost;
  return Failure::wrong_password;
}

std::string Logins::issue(const admin::Account& account, cache::Instant now) {
  if (tokens_.size() >= max_tokens)
    tokens_.erase(std::ranges::min_element(tokens_, {}, [](const auto& pair) { return pair.second.used; }));
  std::string token = protocol::to_hex(protocol::random_bytes(32));
  tokens_[protocol::sha256(std::string(token_scheme) + token)] = {&account, protocol::sha256(account.password.get()),
                                                                  now};
  return token;
}

void Logins::revoke(std::string_view authorization) { tokens_.erase(protocol::sha256(authorization)); }

const admin::Account* Logins::by_password(std::string_view authorization) const {
  constexpr std::string_view scheme = "Basic ";
  if (!authorization.starts_with(scheme)) return nullptr;
  const std::string login = protocol::from_base64(authorization.substr(scheme.size())).value_or("");
  for (const admin::Account& account : accounts_) {
    if (protocol::same_secret(protocol::sha256(login), protocol::sha256(account.name + ':' + account.password.get())))
      return &account;
  }
  spdlog::warn("the dashboard refused a login");
  return nullptr;
}

}  // namespace cistern::web
