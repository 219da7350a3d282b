#pragma once

#include "session/mysql/server.hpp"

namespace cistern::session::mysql {

// Follows the server's reply to the present command, and passes it on if the command was the client's.
class ReplyHandler {
 public:
  ReplyHandler(SessionState& state, Server& server)
      : state_(state), context_(state.context), channel_(state.channel), server_(server) {}

  // Returns how many bytes it consumed.
  std::size_t step(std::string_view input);

 private:
  using Part = wire::Reply::Part;

  std::size_t pass_rows(std::string_view input, std::uint8_t sequence);
  std::size_t on_ahead(const wire::Packet& packet);
  std::size_t on_unasked(const wire::Packet& packet);
  // Each gives the packet to pass on in this one's place, or nothing if it stays.
  std::string on_ending(const wire::Packet& packet);
  std::string on_statement_id(const wire::Packet& packet);
  void follow_copy(policy::ReplyCopy& copy, const wire::Ending& ending) const;
  void note_part(Part part, const wire::Packet& packet);
  void route(std::string_view bytes);
  void finish(bool succeeded);
  void finish_statement(bool succeeded);
  void ask_for_found_rows(std::unique_ptr<policy::Fill> fill);
  void finish_prepare(bool succeeded);

  SessionState& state_;
  SessionContext& context_;
  Channel& channel_;
  Server& server_;
};

}  // namespace cistern::session::mysql
