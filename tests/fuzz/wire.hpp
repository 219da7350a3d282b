// Plays a fuzzer's bytes as moves of both the client and the server of a session.
#pragma once

#include <span>

#include "session/session.hpp"

namespace cistern::session {

// Valid messages among the fuzzer's own let it get past the login, and on to hits.
struct Wire {
  Engine engine;
  std::string client_login;
  std::string greeting;
  std::string login_ok;
  std::vector<std::string> requests;
  std::string (*frame)(std::uint8_t head, std::string_view body);
  std::string (*query)(std::string_view text);
  // What a server would say to the whole messages at the head of `input`, which it consumes.
  std::string (*answer)(std::string& input);
};

inline constexpr std::array<std::string_view, 8> fuzz_statements{"SELECT qty FROM item WHERE id = 1",
                                                                 "UPDATE item SET qty = 2 WHERE id = 1",
                                                                 "BEGIN",
                                                                 "COMMIT",
                                                                 "SET a = 1",
                                                                 "ALTER TABLE item ADD b int",
                                                                 "SELECT FOUND_ROWS()",
                                                                 "COPY item FROM STDIN"};

// It serves as the answer to a probe.
std::vector<std::string> fuzz_row();

void play(const Wire& wire, std::string_view input);

}  // namespace cistern::session
