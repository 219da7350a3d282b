#pragma once

#include "pool/exchanges.hpp"
#include "session/outbox.hpp"

namespace cistern::session {

inline std::string drain(Outbox& outbox) {
  std::string bytes;
  for (; !outbox.empty(); outbox.consume(outbox.front().size())) bytes += outbox.front();
  return bytes;
}

// Logs in as Cistern does to a server, since no fuzzer would guess the answer to a challenge.
class Client {
 public:
  static constexpr const char* user = "app";
  static constexpr const char* password = "secret";

  explicit Client(Engine engine) {
    exchange_.start((engine == Engine::postgres ? pool::postgres_exchanges : pool::mysql_exchanges)
                        .log_in(exchange_, secret_, connection_, login_));
  }

  // Takes what the other side has sent.
  std::string answer(std::string_view bytes) {
    exchange_.receive(bytes);
    return std::exchange(output_, {});
  }
  [[nodiscard]] bool done() const { return exchange_.done(); }

 private:
  pool::ServerTransport transport_;
  const pool::Secret secret_{{password}};
  pool::PooledConnection connection_{.account_state =
                                         std::make_shared<pool::AccountState>(pool::Account{user, "shop", {}, 1})};
  pool::LoginResult login_;
  std::string output_;
  stats::AddedStatements added_;
  pool::ServerExchange exchange_{transport_, [this](std::string_view bytes) { output_.append(bytes); }, added_};
};

}  // namespace cistern::session
