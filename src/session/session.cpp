#include "session/session.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "session/mysql/conversation.hpp"
#include "session/postgres/conversation.hpp"
#include "session/refresh_messages.hpp"

namespace cistern::session {
namespace {

using policy::RefreshResult;

constexpr std::chrono::seconds login_timeout{60};
constexpr std::chrono::seconds half_message_timeout{60};
constexpr std::chrono::seconds idle_before_shrinking{1};
// A client may send a write and close at once. This is time enough to open a connection for it, and no later than a
// slow network would deliver it.
constexpr std::chrono::milliseconds brief_wait{250};
// Most reads end by themselves in this time, and a client that has only closed its output may still want the rows.
constexpr std::chrono::milliseconds wait_before_cancel{500};

std::unique_ptr<Conversation> make_conversation(SessionContext& context, pool::Logins* logins) {
  if (context.worker.backend.engine == Engine::postgres)
    return std::make_unique<postgres::PostgresConversation>(context, logins);
  return std::make_unique<mysql::MysqlConversation>(context, logins);
}

}  // namespace

Session::Session(policy::WorkerContext& worker, cache::Waker waker, Transport& transport, pool::Logins* logins)
    : context_(worker, std::move(waker), transport),
      conversation_(make_conversation(context_, logins)),
      server_(conversation_->server()),
      started_(worker.now),
      login_began_(worker.now),
      client_heard_(worker.now) {}

void Session::begin_background(const policy::RefreshRequest& request, bool yields) {
  assert(context_.lease != nullptr);
  context_.background = std::make_unique<policy::BackgroundRead>(policy::BackgroundRead{request.max_age});
  if (context_.lease->logins().directory.has_removed(request.account.user))
    return end_with(Refusal::of_login("the user is not in the users file"));
  if (!context_.lease->open_in_background(request.account, request.settings, yields))
    return end_with(Refusal::unreachable("no client of this user has logged in yet"));
  conversation_->begin_background();
  client_sent(to_messages(request, context_.worker.backend.engine));
  client_lost();
}

void Session::client_sent(std::string_view bytes) {
  if (over() || client_ != Client::connected) return;
  client_heard_ = now();
  shrunk_ = false;
  if (!from_client_.empty()) {
    from_client_.append(bytes);
    // What is read ahead cannot end the wait.
    if (!has_waited_long()) resume();
    return;
  }
  const std::size_t consumed = run_client(bytes);
  if (consumed < bytes.size()) from_client_.append(bytes.substr(consumed));
  settle();
}

void Session::server_sent(std::string_view bytes) {
  shrunk_ = false;
  server_heard_ = now();
  std::string& buffer = context_.from_server;
  const bool buffered = !buffer.empty();
  std::string_view input = buffered ? buffer.append(bytes) : bytes;
  while (!input.empty() && !over()) {
    const std::size_t consumed = conversation_->step_server(input);
    if (consumed == 0) break;
    input.remove_prefix(consumed);
  }
  if (buffered) {
    buffer.erase(0, buffer.size() - input.size());
  } else if (!input.empty()) {
    buffer.assign(input);
  }
  // Those who wait for a fill must not wait for this client too.
  if (context_.to_client.full() && !(may_read_ahead_of_client() && read_ahead_.grow_to(context_.to_client.copied())))
    conversation_->refuse_fills(analysis::Reason::result_too_large);
  resume();
}

void Session::client_ended() {
  note_departure(Client::ended);
  resume();
}

void Session::client_lost() {
  note_departure(Client::lost);
  context_.to_client.clear();
  resume();
}

void Session::server_closed(std::string_view cause) {
  // An error just before the end was the server's reason for closing, and counts as an outage.
  if (context_.background && context_.background->result.kind == RefreshResult::Kind::failed)
    context_.background->result = {};
  if (server_.can_be_lost()) {
    context_.from_server.clear();
    server_.lost();
    return resume();
  }
  if (client_done()) context_.end();
  fail(Fault::server_lost, cause.empty() ? "the database closed the connection"
                                         : "the connection to the database failed: " + std::string(cause));
}

void Session::fail(Fault fault, std::string_view cause) {
  context_.fail(fault, cause);
  settle();
}

void Session::end_with(const Refusal& refusal) {
  context_.end_with(refusal);
  settle();
}

void Session::kill() {
  server_.interrupt();
  fail(Fault::shutting_down, "the connection was killed from the console");
}

void Session::resume() {
  if (server_.handle_interrupts()) context_.fail(Fault::server_lost, "the connection was killed");
  if (is_abandoned()) drop_input();
  do {
    if (client_ == Client::lost) context_.to_client.clear();
    if (!from_client_.empty()) from_client_.consume(run_client(from_client_.view()));
  } while (client_ == Client::lost && context_.to_client.full());
  settle();
}

bool Session::tick() {
  if (over()) return false;
  read_ahead_.shrink_to(context_.to_client.copied());
  if (enforce_deadlines()) return true;
  if (runs_read_for_nobody()) server_.interrupt();
  if (is_worth_resuming()) {
    resume();
    return true;
  }
  shrink_if_idle();
  // A long wait raises the limit on input.
  return keep_server_alive() || has_waited_long();
}

void Session::checked_out(pool::PooledConnection& connection) {
  assert(server_.is_acquiring());
  context_.lease->checked_out(connection);
  resume();
}

void Session::checkout_refused(Refusal refusal) {
  assert(server_.is_acquiring());
  if (refusal.kind == Refusal::Kind::permanent) return end_with(refusal);
  if (context_.background && refusal.kind == Refusal::Kind::busy)
    context_.background->result = {RefreshResult::Kind::postponed, refusal.message};
  context_.lease->checkout_refused(std::move(refusal));
  resume();
  context_.lease->forget_refusal();
}

void Session::interrupted() {
  context_.lease->interrupted();
  // A connection that has died without a word would never answer.
  if (runs_read_for_nobody()) context_.end();
  resume();
}

Summary Session::summary() const {
  Summary summary{.backend = context_.worker.backend.name,
                  .state = "logging in",
                  .connected = started_,
                  .waiting_since = waiting_since_};
  if (!logged_in()) return summary;
  const policy::Policy& policy = *context_.policy;
  summary.user = policy.state().user;
  summary.database = policy.state().database;
  summary.state = policy.activity();
  summary.digest = policy.current_digest();
  summary.server_connection = server_.id();
  summary.pinned = server_.pin_reason();
  summary.tls = context_.transport.client_security().tls;
  summary.statements = policy.counter().statements();
  summary.hits = policy.counter().hits();
  return summary;
}

bool Session::is_between_transactions() const {
  if (!logged_in() || !from_client_.empty() || !conversation_->is_quiet()) return false;
  const policy::Transaction& transaction = context_.policy->transaction();
  const policy::ServerStatus& status = transaction.status();
  if (status.transaction != policy::ServerStatus::Transaction::idle || transaction.read_only_by_hits()) return false;
  // MySQL's errors carry no status, so one may have come from a transaction's first statement.
  return status.autocommit || status.certain;
}

// Others may be waiting for the result, and should not depend on this client's pace.
bool Session::may_read_ahead_of_client() const {
  return context_.to_client.size() < context_.worker.backend.store.max_entry() + Outbox::high_water &&
         conversation_->is_filling();
}

bool Session::has_waited_long() const { return waiting_since_ && now() - *waiting_since_ > brief_wait; }

// As opposed to waiting for the server to answer this client.
bool Session::waits_for_cistern() const {
  return !context_.background && (!logged_in() || waits_for_policy() || server_.is_acquiring());
}

// Run now, a departed client's write could undo one that was made since.
bool Session::is_abandoned() const {
  if (!waiting_since_ || (!has_waited_long() && !context_.transport.is_queued())) return false;
  return client_ != Client::connected || conversation_->ends_with_goodbye(from_client_.view()) ||
         context_.transport.client_hung_up();
}

bool Session::runs_read_for_nobody() const {
  if (!has_lost_client() || now() - departed_ < wait_before_cancel || !server_.runs_only_reads()) return false;
  // MySQL's goodbye waits for its turn behind the read, and so does PostgreSQL's Sync behind one that is withheld.
  std::string_view unread = from_client_.view();
  if (context_.withheld && unread.starts_with(protocol::postgres::sync)) {
    unread.remove_prefix(protocol::postgres::sync.size());
    if (unread == pool::postgres_exchanges.goodbye) unread = {};
  }
  if (!unread.empty() && unread != pool::mysql_exchanges.goodbye) return false;
  // A result that will be stored is worth waiting for, unless that only keeps others from the connection.
  const policy::Fill* const fill = conversation_->running_fill();
  return fill == nullptr || (!fill->has_waiters() && context_.transport.is_wanted());
}

void Session::note_departure(Client how) {
  if (client_ == Client::connected) departed_ = now();
  client_ = std::max(client_, how);
}

void Session::drop_input() {
  waiting_since_.reset();
  from_client_.clear();
  note_departure(Client::ended);
  if (logged_in()) context_.policy->withdraw();
  // It may still be reading.
  if (!over() && conversation_->is_quiet()) {
    context_.to_client.append(conversation_->encode_refusal(
        {"57014", 1317, "Cistern: the client left while it waited, so nothing more was run"}));
  }
}

std::size_t Session::run_client(std::string_view input) {
  std::size_t consumed = 0;
  needs_bytes_ = false;
  while (consumed < input.size() && !over() && !context_.to_client.full() && !context_.to_server.full()) {
    const Step step = conversation_->step_client(input.substr(consumed));
    if (step.consumed > 0 || step.next != Step::Next::go_on) {
      waiting_since_.reset();
    } else if (!waiting_since_ && waits_for_cistern()) {
      waiting_since_ = now();
    }
    if (step.next == Step::Next::goodbye) {
      note_departure(Client::ended);
      said_goodbye_ = true;
      return input.size();
    }
    consumed += step.consumed;
    needs_bytes_ = step.next == Step::Next::more_bytes;
    if (step.consumed == 0) break;
  }
  return over() ? input.size() : consumed;
}

// After every event.
void Session::settle() {
  using Presence = policy::ServerConnection::Client;
  if (client_ != Client::connected && needs_bytes_ && !from_client_.empty()) {
    from_client_.clear();
    context_.reject("the connection ended in the middle of a message");
  }
  if (client_ == Client::lost) context_.to_client.clear();
  if (server_.has_overdue_statements(now())) send_deferred_statements();
  const bool is_flushed = !over() && context_.to_server.empty() && context_.from_server.empty();
  const bool released = is_flushed && server_.release_if_idle(client_done() ? Presence::leaving : Presence::staying);
  if (released && !from_client_.empty() && !needs_bytes_) context_.waker();

  // Otherwise the server is told by the end of its input, and closes when it has answered.
  if (client_done() && !server_.is_in_use()) context_.end();
  if (client_ == Client::lost && wants_server_shutdown() && context_.to_server.empty() &&
      !(logged_in() && context_.policy->commit_unanswered()) && !(has_lost_client() && server_.runs_only_reads())) {
    context_.end();
  }
  if (over()) conversation_->refuse_fills(analysis::Reason::result_is_error);
}

void Session::send_deferred_statements() {
  using Connection = policy::ServerConnection;
  if (over() || client_done() || !logged_in() || !conversation_->is_quiet() || waits_for_policy()) return;
  // It is tried again at the next tick.
  if (server_.acquire(nullptr, Connection::Host::primary) == Connection::Availability::refused) server_.take_refusal();
}

// Returns true if it has ended the session.
bool Session::enforce_deadlines() {
  if (logged_in()) login_began_ = now();
  if (now() - login_began_ > login_timeout) {
    fail(Fault::bad_message, "the login took too long");
  } else if (needs_bytes_ && !from_client_.empty() && now() - client_heard_ > half_message_timeout) {
    fail(Fault::bad_message, "the rest of a message did not arrive");
  } else if (server_.user_was_removed()) {
    fail(Fault::not_allowed, "the user has been removed from the users file");
  }
  return over();
}

// Whether the passing of time alone may let it go on.
bool Session::is_worth_resuming() const {
  if (server_.awaits_release() || is_abandoned() || server_.has_overdue_statements(now())) return true;
  return !needs_bytes_ && !from_client_.empty() && (conversation_->is_logging_in() || waits_for_policy());
}

void Session::shrink_if_idle() {
  if (now() - client_heard_ <= idle_before_shrinking || std::exchange(shrunk_, true)) return;
  from_client_.shrink();
  context_.from_server.shrink_to_fit();
  context_.to_client.shrink();
  context_.to_server.shrink();
}

// The server must not take a client that only gets hits, or waits for another's query, for an idle one.
bool Session::keep_server_alive() {
  if (!logged_in() || !server_.is_attached()) return false;
  const std::chrono::milliseconds timeout = context_.policy->idle_timeout();
  if (timeout.count() == 0 || now() - context_.server_used <= timeout / 2) return false;
  const bool is_client_active = client_heard_ > context_.server_used || !from_client_.empty();
  if (!is_client_active || context_.client_rest.size > 0 || !conversation_->is_quiet()) return false;
  if (server_.deferred().empty()) {
    conversation_->ping();
  } else {
    send_deferred_statements();
  }
  return true;
}

}  // namespace cistern::session
