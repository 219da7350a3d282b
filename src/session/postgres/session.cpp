#include "session/postgres/session.hpp"

#include <algorithm>

namespace cistern::session {

std::unique_ptr<Session> make_postgres_session(Desk& desk, cache::Waker waker, Transport& transport) {
  return std::make_unique<postgres::PostgresSession>(desk, std::move(waker), transport);
}

namespace postgres {
namespace {

constexpr std::size_t max_owed = 1024;
constexpr std::size_t max_login_message = std::size_t{64} << 10U;
// Of a message too large to read whole, this much gives its names.
constexpr std::size_t oversized_head = 1024;

// The largest that the server takes of each type, or zero for a type that no client sends.
std::size_t size_limit(char type) {
  if (std::string_view("QPBFd").find(type) != std::string_view::npos) return wire::max_message_size;
  return std::string_view("DECSHXcf").find(type) != std::string_view::npos ? wire::max_startup_size : 0;
}

bool has_enough(const wire::Message& message) {
  return message.bytes.size() >= (message.size > max_statement_size ? oversized_head : message.size);
}

}  // namespace

Session::Step PostgresSession::step_client(std::string_view input) {
  if (client_left_ > 0) {
    const std::string_view piece = input.substr(0, client_left_);
    if (client_rest_forwarded_) send(piece);
    client_left_ -= piece.size();
    return {piece.size()};
  }
  if (phase_ == Phase::startup) return on_startup(input);
  if (phase_ == Phase::cancelling) return {input.size()};
  const std::optional<wire::Message> message = wire::peek(input);
  if (!message) return starved;
  const bool answers_login = phase_ != Phase::ready && message->type == 'p';
  const std::size_t limit = answers_login ? max_login_message : size_limit(message->type);
  if (limit == 0) return reject("the client sent a message of an unknown type");
  if (message->size < wire::header_size || message->size > limit) return reject("a message has an invalid length");
  if (answers_login && !message->complete()) return starved;
  if (answers_login) return own_login_ ? on_own_login_answer(*message) : on_login_answer(*message);
  if (message->type == 'X') {
    if (logins() == nullptr) send(wire::encode('X', {}));
    return quit(message->bytes.size());
  }
  if (phase_ != Phase::ready) return awaits_login_answer() ? reject("the client did not finish its login") : stalled;
  if (copying_in_ || message->type == 'd') return on_copy_message(*message);
  if (draining_ || server_left_ > 0) return stalled;
  if (owed_.size() >= max_owed) return drain();
  if (skipping_ && message->type != 'S') return pass(*message, false);
  if (!has_enough(*message)) return starved;
  return on_message(*message, input);
}

Session::Step PostgresSession::on_message(const wire::Message& message, std::string_view input) {
  switch (message.type) {
    case 'Q':
    case 'F': return on_query(message);
    case 'P':
    case 'B':
      if (const std::optional<Step> step = try_run(input)) return *step;
      return message.type == 'P' ? on_parse(message) : on_bind(message);
    case 'D': return on_describe(message);
    case 'E': return on_execute(message);
    case 'C': return on_close(message);
    case 'S': return on_sync(message);
    case 'H': return pass(message, !std::exchange(flushed_, true));
    // The end of a COPY that has already failed.
    default: return pass(message, false);
  }
}

Session::Step PostgresSession::on_copy_message(const wire::Message& message) {
  if (!copying_in_) return draining_ ? stalled : pass(message, false);
  switch (message.type) {
    case 'd': return pass(message, true);
    // The server ignores these during a COPY, so no reply is owed for them.
    case 'S':
    case 'H': return pass(message, false);
    case 'c':
    case 'f': {
      if (!message.complete()) return starved;
      copying_in_ = false;
      const Step step = pass(message, true);
      // The same Query may hold another COPY.
      draining_ = !owed_.empty() && owed_.front().kind == Kind::query;
      flushed_ = draining_;
      return step;
    }
    default: return reject("the client sent another message in the middle of a COPY");
  }
}

Session::Step PostgresSession::pass(const wire::Message& message, bool forward) {
  if (forward) send(message.bytes);
  client_left_ = message.size - message.bytes.size();
  client_rest_forwarded_ = forward;
  return {message.bytes.size()};
}

std::string PostgresSession::encode_fault(Fault fault, std::string_view text) const {
  if (server_left_ > 0 || phase_ == Phase::cancelling || (fault == Fault::server_lost && last_was_error_)) return {};
  switch (fault) {
    case Fault::bad_message: return wire::encode_error("FATAL", "08P01", text);
    case Fault::too_many_clients: return wire::encode_error("FATAL", "53300", text);
    case Fault::shutting_down: return wire::encode_error("FATAL", "57P01", text);
    case Fault::not_allowed: return wire::encode_error("FATAL", "28000", text);
    case Fault::server_lost: break;
  }
  return wire::encode_error("FATAL", "08006", text);
}

std::string PostgresSession::encode_refusal(const Refusal& refusal) const {
  return wire::encode_error("FATAL", refusal.sql_state, refusal.message);
}

bool PostgresSession::is_filling() const {
  return std::ranges::any_of(owed_, [](const Owed& owed) { return owed.fill != nullptr && owed.fill->running(); });
}

void PostgresSession::refuse_fills(sql::Reason reason) {
  for (const Owed& owed : owed_) {
    if (owed.fill != nullptr) owed.fill->refuse(reason);
  }
}

bool PostgresSession::ends_with_goodbye(std::string_view input) const {
  if (!input.ends_with(postgres_errands.goodbye)) return false;
  // The same bytes could end a value.
  for (auto message = wire::peek(input); message && message->complete(); message = wire::peek(input)) {
    if (message->type == 'X') return true;
    input.remove_prefix(message->size);
  }
  return false;
}

bool PostgresSession::ping() {
  if (!owed_.empty() || batch_on_server_ || client_left_ > 0) return false;
  inject(wire::sync, Kind::sync, Fate::hide);
  policy()->seal();
  flushed_ = true;
  return true;
}

}  // namespace postgres
}  // namespace cistern::session
