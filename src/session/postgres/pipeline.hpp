// What has been sent to the server, and which replies are pending.
//
// Each message adds its pending reply to a queue, which says whether the client gets that reply. A hit is served only
// when the queue is empty, so it keeps its place in a pipeline.
#pragma once

#include <boost/container/devector.hpp>
#include <cstdint>

#include "policy/verdict.hpp"
#include "pool/internal_queries.hpp"
#include "session/postgres/framing.hpp"
#include "session/postgres/statements.hpp"

namespace cistern::session::postgres {

// Of statements and portals that Cistern makes for itself.
inline constexpr std::string_view own_name = "cistern: its own";

struct PendingReply {
  enum class Kind : std::uint8_t { parse, bind, describe, execute, close, sync, query };
  enum class Disposition : std::uint8_t {
    relay,
    errors_only,        // Cistern sent it as part of the client's batch.
    hidden,             // Cistern sent it in a batch of its own.
    deferred,           // A batch that Cistern has answered already.
    deferred_failure,   // The same, and it fails on purpose.
    as_query,           // Part of a Query that is sent by the extended protocol. The client gets a Query's replies.
    as_cancelled,       // It fails on purpose, and the client hears that its statement was cancelled.
    as_result_changed,  // The same, but it hears that the statement's result has other columns now.
  };

  [[nodiscard]] bool ends_batch() const { return kind == Kind::sync || kind == Kind::query; }
  [[nodiscard]] bool is_deferred() const {
    return disposition == Disposition::deferred || disposition == Disposition::deferred_failure;
  }

  Kind kind = Kind::sync;
  Disposition disposition = Disposition::relay;
  bool defines = false;      // It has a proposal in `Statements`.
  bool is_internal = false;  // It is the Execute of the oldest unanswered internal query.
  bool is_awaited = false;   // What follows it is withheld from the server until it has come.
  bool failed = false;
  policy::Verdict verdict = policy::Verdict::not_run;  // If it does not succeed: the server may skip it.
  std::uint64_t places = 0;                            // The key under which a pooled connection gets a statement.
  PreparedPtr describes;                               // A statement whose `Columns` take the reply.
  PreparedPtr fixes;                                   // A statement whose result types are settled once this succeeds.
  policy::ReplyCopy* copy = nullptr;  // Owned by its own statement, or by that of the Execute behind it.
  policy::InFlightStatement statement;
};
using Kind = PendingReply::Kind;
using Disposition = PendingReply::Disposition;

class Pipeline {
 public:
  // The client's messages since its last Sync or Query.
  struct Batch {
    std::uint64_t number = 0;
    bool is_on_server = false;
    bool has_executed = false;
    bool has_failed = false;  // Everything up to the next Sync is then ignored.
  };

  explicit Pipeline(SessionContext& context) : internal_queries(context.worker.recorder.added()), context_(context) {}

  // For a message that the caller sends.
  PendingReply& expect(Kind kind, Disposition disposition = Disposition::relay) {
    flushed_ = kind == Kind::query || kind == Kind::sync;
    pending.push_back({.kind = kind, .disposition = disposition});
    batch.is_on_server |= disposition != Disposition::hidden && !pending.back().is_deferred();
    return pending.back();
  }
  PendingReply& inject(std::string_view message, Kind kind, Disposition disposition) {
    context_.send(message);
    return expect(kind, disposition);
  }
  // Each takes a client's message, of which only the start may have arrived.
  Step forward(const wire::Message& message);
  Step drop(const wire::Message& message);
  Step forward_flush(const wire::Message& message) {
    return std::exchange(flushed_, true) ? drop(message) : forward(message);
  }
  // It is part of the client's batch if the server has begun that, and otherwise a batch of its own.
  void run(pool::InternalQuery query);
  // For the statement's `Columns`.
  PendingReply& describe(std::string_view name, const PreparedPtr& prepared);
  // After `describe`. All that is sent from now on stays here until the server has answered that.
  void await_description();
  // Once that reply has left the queue. The first makes the server skip the rest of the batch.
  void refuse_withheld();
  void send_withheld();
  void refuse_fills(analysis::Reason reason);
  void ping();
  // After a Sync or a Query has been sent.
  void end_batch();
  // The client's messages wait until no reply is pending.
  Step drain();
  // After the end of COPY data.
  void end_copy();
  // Once a reply has been handled.
  void replied() { draining_ = draining_ && !pending.empty(); }

  [[nodiscard]] bool is_draining() const { return draining_; }
  [[nodiscard]] bool is_idle() const { return pending.empty() && !batch.is_on_server; }
  [[nodiscard]] bool is_quiet() const;
  [[nodiscard]] policy::ServerStatus server_status() const {
    using enum policy::ServerStatus::Transaction;
    if (status == 'I') return {idle};
    return {status == 'T' ? open : failed};
  }

  boost::container::devector<PendingReply> pending;
  pool::InternalQueries internal_queries;
  Batch batch;
  bool copying_in = false;
  char status = 'I';  // Of the last ReadyForQuery that the client got.

 private:
  SessionContext& context_;
  bool flushed_ = true;  // The server will answer all that it has been sent.
  bool draining_ = false;
};

}  // namespace cistern::session::postgres
