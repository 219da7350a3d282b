// Executions of the unnamed portal that arrive whole, which are the only extended queries that can hit.
#include "session/postgres/session.hpp"

namespace cistern::session::postgres {
namespace {

// Walks over whole messages.
class Lookahead {
 public:
  explicit Lookahead(std::string_view input) : input_(input) {}

  // Takes the next message if it has this type, and its body starts in this way.
  std::optional<wire::Message> take(char type, std::string_view start) {
    const std::optional<wire::Message> message = wire::peek(input_.substr(taken_));
    if (message && (message->type != type || message->size < wire::header_size || message->size > max_statement_size)) {
      return std::nullopt;
    }
    if (!message || !message->complete()) {
      starved_ = true;
      return std::nullopt;
    }
    if (!message->body().starts_with(start)) return std::nullopt;
    taken_ += message->size;
    return message;
  }

  [[nodiscard]] bool starved() const { return starved_; }
  [[nodiscard]] std::size_t taken() const { return taken_; }

 private:
  std::string_view input_;
  std::size_t taken_ = 0;
  bool starved_ = false;
};

constexpr std::string_view unnamed{"\0", 1};
constexpr std::string_view unnamed_portal{"P\0", 2};

}  // namespace

std::optional<Session::Step> PostgresSession::try_run(std::string_view input) {
  Lookahead ahead(input);
  const auto parse = ahead.take('P', unnamed);
  const auto bind = ahead.take('B', unnamed);
  const auto describe = bind ? ahead.take('D', unnamed_portal) : std::nullopt;
  const auto execute = bind ? ahead.take('E', unnamed) : std::nullopt;
  // A client that has sent no Flush or Sync yet is waiting for no reply.
  if (!execute) return ahead.starved() ? std::optional(starved) : std::nullopt;

  const std::optional<wire::Bind> binding = wire::decode_bind(bind->body());
  if (!binding || (parse && !binding->statement.empty()) || !wire::decode_execute(execute->body())) return std::nullopt;
  const std::size_t size = ahead.taken();
  ahead.take('H', {});
  return on_run({parse, *bind, describe, *execute, *binding, size, ahead.take('S', {}).has_value()});
}

Session::Step PostgresSession::on_run(const Run& run) {
  Statements::Found found;
  if (run.parse) {
    found.prepared = statements_.spare();
    if (!read_parse(*run.parse, *found.prepared)) return reject("a Parse message is malformed");
  } else {
    found = statements_.find(run.binding.statement, batch_);
    if (found.unsettled || !found.prepared) return on_bind(run.bind);
    if (const auto step = verify_columns(run.bind, found.prepared)) return *step;
  }
  Prepared& prepared = *found.prepared;
  if (!wire::decode_parameters(run.binding.arguments, prepared.types, desk().parameters)) {
    return reject("a Bind message is malformed");
  }

  // The portal's empty name gives way to a letter for the form, and the row limit follows it.
  std::array<char, 5> form{};
  run.execute.body().copy(form.data(), form.size());
  form[0] = run.describe ? 'D' : 'E';
  Decision decision = policy()->decide(
      prepared.statement, {.wire = {std::string_view(form.data(), form.size()), prepared.types, run.binding.arguments},
                           .parameters = desk().parameters,
                           .pipelined = !owed_.empty(),
                           .shares_transaction = batch_executed_ || !run.ends_batch});
  if (decision.action != Action::hit && decision.action != Action::relay)
    return obey(decision.action, run.parse.value_or(run.bind));
  if (run.parse) policy()->pin_origin(prepared.statement);
  if (decision.action == Action::hit) {
    serve_run(run, found.prepared, *decision.entry);
    return {run.size};
  }

  Fill* const fill = decision.ticket.fill.get();
  if (run.parse) send_parse(*run.parse, {}, found.prepared);
  send_bind(run.bind, run.binding, found);
  if (run.describe) {
    owe(Kind::describe).fill = fill;
    send(run.describe->bytes);
  }
  send_execute(run.execute, Kind::execute, std::move(decision.ticket));
  return {run.size};
}

void PostgresSession::serve_run(const Run& run, const PreparedPtr& prepared, const cache::Entry& entry) {
  if (run.parse) {
    statements_.replace_unnamed_locally(prepared);
    to_client().append(wire::parse_complete);
  }
  to_client().append(wire::bind_complete);
  to_client().append(entry, entry.reply());
  batch_executed_ = true;
  if (run.ends_batch && !policy()->transaction().may_be_open()) return unsent_portal_.prepared.reset();
  unsent_portal_.prepared = prepared;
  unsent_portal_.arguments.assign(run.binding.arguments);
}

}  // namespace cistern::session::postgres
