#include "session/session.hpp"

#include <utility>

namespace cistern::session {
namespace {

constexpr std::chrono::seconds login_timeout{60};
constexpr std::chrono::seconds half_message_timeout{60};
constexpr std::chrono::seconds idle_before_shrinking{1};
// A client may send a write and close at once. This is time enough to open a connection for it, and no later than a
// slow network would deliver it.
constexpr std::chrono::milliseconds brief_wait{250};

}  // namespace

Session::Session(Desk& desk, cache::Waker waker, Transport& transport)
    : desk_(desk),
      waker_(std::move(waker)),
      transport_(transport),
      client_heard_(desk.now),
      server_used_(desk.now),
      started_(desk.now) {}

void Session::client_sent(std::string_view bytes) {
  if (over_ || client_ended_) return;
  client_heard_ = desk_.now;
  shrunk_ = false;
  if (!from_client_.empty()) {
    from_client_.append(bytes);
    // What is read ahead cannot end the wait.
    if (!is_held_long()) resume();
    return;
  }
  const std::size_t consumed = run_client(bytes);
  if (consumed < bytes.size()) from_client_.append(bytes.substr(consumed));
  settle();
}

void Session::server_sent(std::string_view bytes) {
  shrunk_ = false;
  server_heard_ = desk_.now;
  const bool buffered = !from_server_.empty();
  std::string_view input = buffered ? from_server_.append(bytes) : bytes;
  while (!input.empty() && !over_) {
    const std::size_t consumed = step_server(input);
    if (consumed == 0) break;
    input.remove_prefix(consumed);
  }
  if (buffered) {
    from_server_.erase(0, from_server_.size() - input.size());
  } else if (!input.empty()) {
    from_server_.assign(input);
  }
  // Those who wait for a fill must not wait for this client too.
  if (to_client_.full() && !outruns_client()) refuse_fills(sql::Reason::result_too_large);
  resume();
}

void Session::client_ended() {
  client_ended_ = true;
  resume();
}

void Session::client_lost() {
  client_lost_ = true;
  to_client_.clear();
  client_ended();
}

void Session::server_closed(std::string_view cause) {
  if (background_ && background_->ending.kind == Ending::Kind::failed) background_->ending = {};
  if (can_lose_line()) {
    from_server_.clear();
    loan_->lose();
    line_left();
    return resume();
  }
  if (client_done()) over_ = true;
  fail(Fault::server_lost, cause.empty() ? "the database closed the connection"
                                         : "the connection to the database failed: " + std::string(cause));
}

void Session::fail(Fault fault, std::string_view cause) {
  if (over_) return;
  to_client_.append(encode_fault(fault, "Cistern: " + std::string(cause)));
  over_ = true;
  settle();
}

void Session::resume() {
  if (caller_) heed_interruptions();
  if (held_since_ && is_abandoned()) drop_input();
  do {
    if (client_lost_) to_client_.clear();
    if (!from_client_.empty()) from_client_.consume(run_client(from_client_.view()));
  } while (client_lost_ && to_client_.full());
  settle();
}

bool Session::tick() {
  if (over_) return false;
  const auto silence = desk_.now - client_heard_;
  if (!policy_ && desk_.now - started_ > login_timeout) {
    fail(Fault::bad_message, "the login took too long");
    return true;
  }
  if (starved_ && !from_client_.empty() && silence > half_message_timeout) {
    fail(Fault::bad_message, "the rest of a message did not arrive");
    return true;
  }
  if (loan_ && !logins()->users()->contains(loan_->want().profile->account.user)) {
    fail(Fault::not_allowed, "the user has been removed from the users file");
    return true;
  }
  if (loan_ && loan_->line() != nullptr && is_quiet() && !holds_line() && !loan_->is_pinned()) {
    resume();
    return true;
  }
  if (!starved_ && !from_client_.empty() && (!policy_ || policy_->waiting())) {
    resume();
    return true;
  }
  if (held_since_ && is_abandoned()) {
    resume();
    return true;
  }
  if (silence > idle_before_shrinking && !std::exchange(shrunk_, true)) {
    from_client_.shrink();
    from_server_.shrink_to_fit();
    to_client_.shrink();
    to_server_.shrink();
  }
  // The server must not take a client that only gets hits, or waits for another's query, for an idle one.
  const auto idle_timeout = policy_ ? policy_->idle_timeout() : std::chrono::milliseconds();
  const bool client_active = client_heard_ > server_used_ || !from_client_.empty();
  const bool pinged = (!loan_ || loan_->line() != nullptr) && idle_timeout.count() > 0 && client_active &&
                      desk_.now - server_used_ > idle_timeout / 2 && ping();
  return pinged || is_held_long();  // Which raises the limit on input.
}

bool Session::is_between_transactions() const {
  if (!policy_ || !from_client_.empty() || !is_quiet()) return false;
  const ServerStatus& status = policy_->transaction().status();
  // MySQL's errors carry no status, so one may have come from a transaction's first statement.
  return status.transaction == ServerStatus::Transaction::idle && (status.autocommit || status.certain) &&
         !policy_->transaction().read_unseen();
}

Summary Session::summary() const {
  Summary summary{.backend = desk_.backend.name, .state = "logging in", .connected = started_};
  if (!policy_) return summary;
  summary.user = policy_->state().user;
  summary.database = policy_->state().database;
  summary.state = policy_->activity();
  summary.server_connection = loan_ && loan_->line() != nullptr ? loan_->line()->server_connection : server_connection_;
  if (loan_) summary.pinned = loan_->pin_name();
  summary.tls = transport_.client_security().tls;
  summary.statements = policy_->statements();
  summary.hits = policy_->hits();
  return summary;
}

void Session::start_policy(const Identity& identity, sql::Syntax syntax, cache::Stamp login_began) {
  server_connection_ = identity.server_connection;
  policy_ = std::make_unique<Policy>(desk_, waker_, identity, syntax, login_began, loan_.get());
}

bool Session::secure_server() {
  if (!from_server_.empty()) {
    fail(Fault::server_lost, "the database sent data ahead of the TLS handshake");
    return false;
  }
  transport_.secure_server();
  return true;
}

Session::Step Session::quit(std::size_t size) {
  quit_ = true;
  client_ended_ = true;
  return {size};
}

Session::Step Session::reject(std::string_view cause) {
  fail(Fault::bad_message, cause);
  return stalled;
}

bool Session::outruns_client() const {
  return to_client_.size() < desk_.backend.store.max_entry() + Outbox::high_water && is_filling();
}

bool Session::is_held_long() const { return held_since_ && desk_.now - *held_since_ > brief_wait; }

// As opposed to waiting for the server to answer this client.
bool Session::waits_for_cistern() const {
  return !background_ && (!policy_ || policy_->waiting() || (loan_ && loan_->is_borrowing()));
}

// Run now, a departed client's write could undo one that was made since.
bool Session::is_abandoned() const {
  if (!is_held_long() && !transport_.is_queued()) return false;
  return client_ended_ || ends_with_goodbye(from_client_.view()) || transport_.client_hung_up();
}

void Session::drop_input() {
  held_since_.reset();
  from_client_.clear();
  client_ended_ = true;
  if (policy_) policy_->withdraw();
  // It may still be reading.
  if (!over_ && is_quiet())
    to_client_.append(
        encode_refusal({"57014", 1317, "Cistern: the client left while it waited, so nothing more was run"}));
}

std::size_t Session::run_client(std::string_view input) {
  std::size_t consumed = 0;
  starved_ = false;
  if (background_ && !policy_ && !start_background_policy()) return 0;
  while (consumed < input.size() && !over_ && !quit_ && !to_client_.full() && !to_server_.full()) {
    const Step step = step_client(input.substr(consumed));
    consumed += step.consumed;
    starved_ = step.starved;
    if (step.consumed > 0 || step.starved) {
      held_since_.reset();
    } else if (!held_since_ && waits_for_cistern()) {
      held_since_ = desk_.now;
    }
    if (step.consumed == 0) break;
  }
  return quit_ || over_ ? input.size() : consumed;
}

void Session::settle() {
  if (client_ended_ && starved_ && !from_client_.empty()) {
    from_client_.clear();
    if (!over_) reject("the connection ended in the middle of a message");
  }
  if (client_lost_) to_client_.clear();
  if (loan_ && !over_ && settle_loan() && !from_client_.empty() && !starved_) waker_();
  // Otherwise the server is told by the end of its input, and closes when it has answered.
  if (client_done() && !wants_server_ && (!loan_ || loan_->line() == nullptr)) over_ = true;
  if (client_lost_ && client_done() && to_server_.empty() && !is_filling() && !tidying_ &&
      !(policy_ && policy_->commit_unanswered())) {
    over_ = true;
  }
  if (over_) refuse_fills(sql::Reason::result_is_error);
}

}  // namespace cistern::session
