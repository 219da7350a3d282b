#pragma once

#include <string>

#include "session/postgres/server.hpp"

namespace cistern::session::postgres {

// Matches the server's messages with the pending replies, and passes on those that the client is to get.
class ReplyHandler {
 public:
  ReplyHandler(SessionState& state, Server& server)
      : state_(state), context_(state.context), pipeline_(state.pipeline), server_(server) {}

  // Returns how many bytes it consumed.
  std::size_t step(std::string_view input);

 private:
  std::size_t pass_rows(std::string_view input);
  [[nodiscard]] bool must_read_whole(char type) const;
  void route(std::string_view bytes);
  void on_message(const wire::Message& message);
  void on_report(std::string_view report);
  void on_deferred_reply(const wire::Message& message);
  void on_result(const wire::Message& message);
  void on_completion(PendingReply& pending, std::string_view tag);
  void on_error(const wire::Message& message);
  void on_ready(const wire::Message& message);
  void finish_oldest(bool succeeded);

  SessionState& state_;
  SessionContext& context_;
  Pipeline& pipeline_;
  Server& server_;

  policy::ReplyCopy* copy_ = nullptr;  // It copies the present message, if there is one.
  bool had_notice_ = false;            // Since the last statement ended.
  std::string held_completion_;        // For `as_query`: a Query reports success only once it has committed.
};

}  // namespace cistern::session::postgres
