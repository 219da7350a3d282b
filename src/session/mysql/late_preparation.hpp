#pragma once

#include <functional>

#include "session/mysql/state.hpp"

namespace cistern::session::mysql {

// Prepares a client's statement on a connection that lacks it. The server fixes a statement's database and modes when
// it prepares it, so it must get those that the client had at the time.
class LatePreparation {
 public:
  explicit LatePreparation(SessionState& state) : state_(state), channel_(state.channel) {}

  // Sends the next step, after which the client's command is offered again. `done` gets the server's id.
  // An error goes to `Prepared::late_error`.
  void advance(Prepared& prepared, const std::string& text, std::function<void(std::uint32_t id)> done);

 private:
  void switch_meaning(const policy::State& from, const policy::State& to, Prepared& prepared);

  SessionState& state_;
  Channel& channel_;
  bool has_probed_ = false;
};

}  // namespace cistern::session::mysql
