#pragma once

#include "session/talk.hpp"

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
    talk_.start(
        (engine == Engine::postgres ? postgres_errands : mysql_errands).log_in(talk_, secret_, line_, welcome_));
  }

  // Takes what the other side has sent.
  std::string answer(std::string_view bytes) {
    talk_.receive(bytes);
    return drain(talk_.out);
  }
  [[nodiscard]] bool done() const { return talk_.done(); }

 private:
  Transport transport_;
  const Secret secret_{{password}};
  Line line_{.profile = std::make_shared<Profile>(Account{user, "shop", {}, 1})};
  Welcome welcome_;
  Talk talk_{transport_};
};

}  // namespace cistern::session
