#include "session/postgres/requests.hpp"

#include <algorithm>
#include <array>

#include "protocol/postgres/answers.hpp"
#include "session/postgres/commit_ids.hpp"

namespace cistern::session::postgres {
namespace {

using policy::max_statement_size;

constexpr std::size_t max_pending = 1024;
// Of a message too large to read whole, this much gives its names.
constexpr std::size_t oversized_head = 1024;

bool has_enough(const wire::Message& message) {
  return message.bytes.size() >= (message.size > max_statement_size ? oversized_head : message.size);
}

}  // namespace

Step RequestHandler::step(std::string_view input) {
  if (context_.withheld) return stalled;
  if (context_.client_rest.size > 0) return context_.continue_client_message(input);
  const std::optional<wire::Message> message = wire::peek(input);
  if (!message) return needs_bytes;
  if (!is_well_framed(context_, *message, size_limit(message->type))) return stalled;
  if (message->type == 'X') {
    server_.say_goodbye();
    return goodbye;
  }
  if (pipeline_.copying_in || message->type == 'd') return on_copy_message(*message);
  if (pipeline_.is_draining() || context_.server_rest.size > 0) return stalled;
  if (pipeline_.pending.size() >= max_pending) return pipeline_.drain();
  if (pipeline_.batch.has_failed && message->type != 'S') return pipeline_.drop(*message);
  if (!has_enough(*message)) return needs_bytes;
  return on_message(*message, input);
}

Step RequestHandler::on_message(const wire::Message& message, std::string_view input) {
  switch (message.type) {
    case 'Q':
    case 'F': return on_query(message);
    case 'P':
    case 'B': {
      Run run;
      const Run::Found found = run.read(input);
      if (found == Run::Found::run) return on_run(run);
      if (found == Run::Found::incomplete) return needs_bytes;
      return message.type == 'P' ? on_parse(message) : on_bind(message);
    }
    case 'D': return on_describe(message);
    case 'E': return on_execute(message);
    case 'C': return on_close(message);
    case 'S': return on_sync(message);
    case 'H': return pipeline_.forward_flush(message);
    // The end of a COPY that has already failed.
    default: return pipeline_.drop(message);
  }
}

Step RequestHandler::on_copy_message(const wire::Message& message) {
  if (!pipeline_.copying_in) return pipeline_.is_draining() ? stalled : pipeline_.drop(message);
  switch (message.type) {
    case 'd': return pipeline_.forward(message);
    // The server ignores these during a COPY, so no reply is pending for them.
    case 'S':
    case 'H': return pipeline_.drop(message);
    case 'c':
    case 'f':
      if (!message.complete()) return needs_bytes;
      pipeline_.end_copy();
      return pipeline_.forward(message);
    default: return context_.reject("the client sent another message in the middle of a COPY");
  }
}

// Null if it is malformed.
Statement* RequestHandler::read_query(const wire::Message& message) {
  policy::RecentStatements& statements = context_.worker.statements;
  if (message.type == 'F') return &statements.unread(analysis::Reason::opaque_routine);
  if (message.size > max_statement_size) return &statements.unread(analysis::Reason::statement_too_large);
  const std::optional<std::string_view> text = wire::decode_query(message.body());
  return text ? &policy().planner().read(*text) : nullptr;
}

Step RequestHandler::on_query(const wire::Message& message) {
  const bool pipelined = !pipeline_.pending.empty();
  // After an error in the open batch the server would ignore it, and send no reply.
  if (pipeline_.batch.is_on_server && pipelined) return pipeline_.drain();
  Statement* const read = read_query(message);
  if (read == nullptr) return context_.reject("a Query message is malformed");
  Statement& statement = *read;
  if (const auto step = restore_portals_for(statement, message)) return *step;
  // Only the server can end a batch that it has begun.
  const analysis::Reason refusal = pipeline_.batch.is_on_server ? analysis::Reason::pipelined : analysis::Reason::none;
  policy::Decision decision = local_.decide(
      statement,
      {.wire = {"Q"}, .refusal = refusal, .pipelined = pipelined, .may_be_local = !pipeline_.batch.is_on_server},
      nullptr);
  if (decision.action == Action::answer) {
    local_.answer_query(statement, message);
    return {message.size};
  }
  if (decision.action == Action::hit) {
    state_.portals.forget_unnamed();
    state_.statements.replace_unnamed_locally(nullptr);
    context_.to_client.append(*decision.entry, decision.entry->reply());
    state_.write_ready();
    return {message.size};
  }
  if (decision.action == Action::relay) {
    const std::string* const substitute = server_.substitute();
    if (substitute == nullptr) return relay_query(message, statement.text, std::move(decision.relayed), pipelined);
    const std::string query = wire::encode_query(*substitute);
    relay_query({'Q', query.size(), query}, *substitute, std::move(decision.relayed), pipelined);
    return {message.size};
  }
  if (decision.action != Action::cancel || fails_without_server()) return obey(decision.action, message);
  if (const auto step = await_server(message)) return *step;
  // A Query that fails puts the server's transaction where a cancelled one would.
  state_.statements.propose({}, nullptr, pipeline_.batch.number);
  pipeline_.inject(wire::encode_query(own_name), Kind::query, Disposition::as_cancelled).defines = true;
  pipeline_.end_batch();
  return pipeline_.drop(message);
}

Step RequestHandler::relay_query(const wire::Message& message, std::string_view text,
                                 policy::InFlightStatement statement, bool pipelined) {
  state_.portals.forget_unnamed();
  if (!pipelined && CommitIds(state_).send_query(text, statement)) return {message.size};
  const bool drops_unnamed = message.type == 'Q' && state_.statements.may_have_unnamed();
  if (drops_unnamed) state_.statements.propose({}, nullptr, pipeline_.batch.number);
  send_execute(message, Kind::query, std::move(statement));
  pipeline_.pending.back().defines = drops_unnamed;
  pipeline_.end_batch();
  return {message.bytes.size()};
}

Step RequestHandler::on_parse(const wire::Message& message) {
  auto prepared = std::make_shared<Prepared>();
  if (!read_parse(message, *prepared)) return context_.reject("a Parse message is malformed");
  const std::string_view name = protocol::Reader(message.body()).c_string();
  policy::Decision decision = local_.prepare(name, *prepared);
  if (decision.action == Action::hit) {
    local_.answer_parse(name, prepared, *decision.entry);
    return {message.size};
  }
  if (decision.action != Action::relay) return obey(decision.action, message);
  // So that the server refuses a name that is taken.
  if (!name.empty()) server_.restore_statement(name, state_.statements.find(name, pipeline_.batch.number));
  send_parse(message, name, prepared);
  if (decision.relayed.recording) local_.record_description(name, prepared, std::move(decision.relayed));
  return {message.bytes.size()};
}

Step RequestHandler::on_bind(const wire::Message& message) {
  const std::optional<wire::Bind> binding = wire::decode_bind(message.body());
  if (!binding) return context_.reject("a Bind message is malformed");
  const Statements::Found found = state_.statements.find(binding->statement, pipeline_.batch.number);
  if (found.unsettled) return pipeline_.drain();
  if (const auto step = await_server(message)) return *step;
  send_bind(message, *binding, found, nullptr);
  return {message.bytes.size()};
}

Step RequestHandler::on_describe(const wire::Message& message) {
  const std::optional<wire::Target> target = wire::decode_target(message.body());
  if (!target) return context_.reject("a Describe message is malformed");
  const Statements::Found found =
      target->is_portal ? Statements::Found() : state_.statements.find(target->name, pipeline_.batch.number);
  if (found.unsettled) return pipeline_.drain();
  const PreparedPtr& prepared = found.prepared;
  if (prepared && prepared->columns) prepared->columns->undescribed_in_batch.reset();
  if (prepared && local_.answer_describe(*prepared)) return {message.size};
  if (const auto step = await_server(message)) return *step;
  target->is_portal ? restore_portal(target->name) : server_.restore_for_use(target->name, found);
  server_.send_for_statement(message, target->name, prepared);
  PendingReply& reply = pipeline_.expect(Kind::describe);
  // The unnamed statement is prepared again on a pooled client's next connection.
  if (prepared && target->name.empty() && !prepared->columns && !prepared->parse.empty()) {
    prepared->columns = std::make_unique<Columns>(Columns{std::string(prepared->types)});
    reply.describes = prepared;
  }
  return {message.size};
}

Step RequestHandler::on_execute(const wire::Message& message) {
  const std::optional<wire::Execute> execute = wire::decode_execute(message.body());
  if (!execute) return context_.reject("an Execute message is malformed");
  if (const auto step = await_server(message)) return *step;
  restore_portal(execute->portal);
  Prepared* const prepared = state_.portals.find(execute->portal);
  const bool pipelined = !pipeline_.pending.empty();
  // An unknown statement may write anywhere, but its Bind usually fails.
  if (prepared == nullptr && pipelined) return pipeline_.drain();
  Statement& statement =
      prepared != nullptr ? prepared->statement : context_.worker.statements.unread(analysis::Reason::cursor);
  if (const auto step = restore_portals_for(statement, message)) return *step;
  policy::Decision decision = policy().decide(statement, {.refusal = analysis::Reason::cursor, .pipelined = pipelined});
  if (decision.action != Action::relay) return obey(decision.action, message);
  send_execute(message, Kind::execute, std::move(decision.relayed));
  return {message.size};
}

Step RequestHandler::on_close(const wire::Message& message) {
  const std::optional<wire::Target> target = wire::decode_target(message.body());
  if (!target) return context_.reject("a Close message is malformed");
  const std::string_view name = target->name;
  const Statements::Found found =
      target->is_portal ? Statements::Found() : state_.statements.find(name, pipeline_.batch.number);
  const bool is_kept_here = target->is_portal ? state_.portals.is_unsent(name)
                                              : found.prepared && (!found.on_server || found.prepared->is_kept_here());
  const bool is_local = !server_.is_attached() || (is_kept_here && pipeline_.pending.empty());
  if (const auto step = is_local ? std::nullopt : await_server(message)) return *step;
  if (target->is_portal) {
    state_.portals.close(name);
  } else {
    is_local ? state_.statements.define_locally(name, nullptr)
             : state_.statements.propose(name, nullptr, pipeline_.batch.number);
    policy().planner().forget_prepared(name);
  }
  if (!is_local) {
    pipeline_.expect(Kind::close).defines = !target->is_portal;
    return pipeline_.forward(message);
  }
  context_.to_client.append(wire::close_complete);
  return {message.size};
}

Step RequestHandler::on_sync(const wire::Message& message) {
  if (message.size != wire::header_size) return context_.reject("a Sync message is malformed");
  if (pipeline_.is_idle()) {
    pipeline_.batch.has_failed = false;
    state_.write_ready();
  } else {
    CommitIds(state_).before_sync();
    pipeline_.inject(wire::sync, Kind::sync, Disposition::relay);
    pipeline_.end_batch();
  }
  return {message.size};
}

Step RequestHandler::on_run(const Run& run) {
  const Statements::Found found = run.parse ? Statements::Found{state_.statements.spare()}
                                            : state_.statements.find(run.binding.statement, pipeline_.batch.number);
  if (run.parse) {
    if (!read_parse(*run.parse, *found.prepared)) return context_.reject("a Parse message is malformed");
  } else {
    if (found.unsettled || !found.prepared) return on_bind(run.bind);
  }
  Prepared& prepared = *found.prepared;
  std::vector<analysis::Parameter>& parameters = context_.worker.parameters;
  if (!wire::decode_parameters(run.binding.arguments, prepared.types, parameters))
    return context_.reject("a Bind message is malformed");

  const wire::Message& first = run.parse ? *run.parse : run.bind;
  if (const auto step = restore_portals_for(prepared.statement, first)) return *step;
  // The Execute's row limit, after a letter for the form.
  std::array<char, 5> form{run.describe ? 'D' : 'E'};
  std::copy_n(run.execute.bytes.end() - Run::row_limit_size, Run::row_limit_size, form.begin() + 1);
  policy::Decision decision = local_.decide(
      prepared.statement,
      {.wire = {std::string_view(form.data(), form.size()), prepared.types, run.binding.arguments},
       .parameters = parameters,
       .refusal = state_.portals.may_keep(run.binding.portal) ? analysis::Reason::none : analysis::Reason::cursor,
       .pipelined = !pipeline_.pending.empty(),
       .shares_transaction = pipeline_.batch.has_executed || !run.ends_batch,
       .may_be_local = run.binding.portal.empty() && !pipeline_.batch.is_on_server},
      &run);
  if (decision.action != Action::hit && decision.action != Action::answer && decision.action != Action::relay)
    return obey(decision.action, first);
  if (run.parse) policy().planner().record_origin(prepared.statement);
  if (decision.action != Action::relay) {
    serve_run(run, found.prepared, decision);
    // Most often a Sync is all that is left, and `step` would have nothing more to check for it.
    if (decision.action != Action::hit || !run.sync) return {run.size};
    return {run.size + on_sync(*run.sync).consumed};
  }

  if (run.parse) send_parse(*run.parse, {}, found.prepared);
  send_bind(run.bind, run.binding, found, server_.substitute());
  if (run.describe)
    pipeline_.inject(run.describe->bytes, Kind::describe, Disposition::relay).copy = decision.relayed.copy();
  send_execute(run.execute, Kind::execute, std::move(decision.relayed));
  return {run.size};
}

void RequestHandler::serve_run(const Run& run, const PreparedPtr& prepared, const policy::Decision& decision) {
  if (run.parse) {
    state_.statements.replace_unnamed_locally(prepared);
    context_.to_client.append(wire::parse_complete);
  }
  context_.to_client.append(wire::bind_complete);
  decision.action == Action::hit ? context_.to_client.append(*decision.entry, decision.entry->reply())
                                 : local_.answer_run(prepared, run);
  pipeline_.batch.has_executed = true;
  if (!run.ends_batch || policy().transaction().may_be_open()) {
    state_.portals.keep(run.binding.portal, prepared, run.binding.arguments);
  } else {
    state_.portals.forget_unsent();
  }
}

Step RequestHandler::obey(Action action, const wire::Message& message) {
  switch (action) {
    case Action::refuse: return fail_locally(message, server_.take_refusal());
    case Action::fail: return fail_locally(message, policy().take_failure());
    case Action::cancel:
      if (fails_without_server()) return fail_locally(message, {"57014", 0, "canceling statement due to user request"});
      if (const auto step = await_server(message)) return *step;
      // A Parse that fails puts the server's transaction where a cancelled statement would.
      pipeline_.inject(wire::encode(wire::Parse{own_name, own_name}), Kind::parse, Disposition::as_cancelled);
      break;
    // The probe takes a snapshot, as the hits would have.
    case Action::catch_up:
    case Action::probe:
      pipeline_.run(pool::InternalQuery::asking(
          policy().start_probe(), [this](const pool::InternalResult& result) { policy().probed(result.row); }));
      break;
    case Action::discard_plans:
      policy().start_discard();
      pipeline_.run({.text = "DISCARD PLANS", .done = [this](const pool::InternalResult& result) {
                       if (result.succeeded) policy().routine_plans().discarded();
                     }});
      break;
    case Action::ask: ask(); break;
    case Action::hit:
    case Action::answer:
    case Action::describe:
    case Action::begin_snapshot:
    case Action::take_snapshot:
    case Action::relay:
    case Action::drain:
    case Action::wait: break;
  }
  return pipeline_.drain();
}

// An error has failed the transaction, if there is one, just as the statement's own would have.
void RequestHandler::ask() {
  const bool is_in_transaction = policy().transaction().may_be_open();
  const auto done = [this, is_in_transaction](pool::InternalResult& result) {
    const std::string code(wire::error_field(result.error, 'C'));
    const bool is_interrupted = code.starts_with("57") || code.starts_with("40") || code == "55P03";
    if (result.succeeded || !(is_in_transaction || is_interrupted))
      return policy().question_answered(std::move(result.row));
    policy().question_failed({code, 0, std::string(wire::error_field(result.error, 'M'))});
  };
  pipeline_.run(pool::InternalQuery::asking(policy().start_question(), done));
}

// The server has no transaction or a failed one, and no reply is pending.
Step RequestHandler::fail_locally(const wire::Message& message, const Refusal& refusal) {
  if (server_.deferred().has_transaction()) {
    policy().fail_deferred_transaction(wire::encode(wire::Parse{own_name, own_name}).append(wire::sync));
    state_.set_status('E');
  }
  context_.to_client.append(wire::encode_error("ERROR", refusal.sql_state, refusal.message));
  if (message.type == 'Q' || message.type == 'F') {
    state_.write_ready();
  } else {
    pipeline_.batch.has_failed = true;
  }
  return pipeline_.drop(message);
}

std::optional<Step> RequestHandler::await_server(const wire::Message& message) {
  switch (server_.acquire(nullptr, Server::Host::primary)) {
    case Server::Availability::ready: return std::nullopt;
    case Server::Availability::waiting: return pipeline_.drain();
    case Server::Availability::refused: break;
  }
  return fail_locally(message, server_.take_refusal());
}

bool RequestHandler::read_parse(const wire::Message& message, Prepared& prepared) {
  if (prepared.columns) prepared = {};
  if (message.size > max_statement_size) {
    prepared.statement.unread = analysis::Reason::statement_too_large;
    return true;
  }
  prepared.parse.assign(message.bytes);
  const std::optional<wire::Parse> parse =
      wire::decode_parse(std::string_view(prepared.parse).substr(wire::header_size));
  if (!parse) return false;
  prepared.types = parse->types;
  prepared.statement = policy().planner().read(parse->text);
  return true;
}

void RequestHandler::send_parse(const wire::Message& message, std::string_view name, PreparedPtr prepared) {
  server_.send_parse(message, name, prepared);
  pipeline_.pending.back().fixes = prepared;
  state_.statements.propose(name, std::move(prepared), pipeline_.batch.number);
  policy().planner().forget_prepared(name);
  policy().sent_preparation();
}

void RequestHandler::send_bind(const wire::Message& message, const wire::Bind& binding, const Statements::Found& found,
                               const std::string* substitute) {
  if (substitute == nullptr) server_.restore_for_use(binding.statement, found);
  if (!binding.portal.empty()) restore_portal(binding.portal);
  state_.portals.bind(binding.portal, found.prepared);
  policy().sent_preparation();
  if (substitute == nullptr) {
    server_.send_for_statement(message, binding.statement, found.prepared);
  } else {
    server_.parse_as_own(*substitute, found.prepared);
    context_.send(wire::encode(wire::Bind{binding.portal, own_name, binding.arguments}));
  }
  pipeline_.expect(Kind::bind);
}

void RequestHandler::send_execute(const wire::Message& message, Kind kind, policy::InFlightStatement statement) {
  const analysis::Plan& plan = statement.planned->plan;
  // What follows depends on whether the server asks for data, and on which statements are left.
  const bool must_drain = plan.effects.copies || !plan.effects.deallocates.empty() || message.size > max_statement_size;
  if (plan.effects.uses_cursors) state_.portals.lose_track();
  state_.portals.executed();
  if (kind == Kind::execute) CommitIds(state_).before_execute(plan);
  PendingReply& pending = pipeline_.expect(kind);
  pending.copy = statement.copy();
  pending.statement = std::move(statement);
  pipeline_.batch.has_executed = true;
  pipeline_.forward(message);
  if (must_drain) pipeline_.drain();  // Only a Query streams, and that needs no Flush.
}

// SQL can fetch from a portal by its name, and a rollback keeps those made before its savepoint.
std::optional<Step> RequestHandler::restore_portals_for(Statement& statement, const wire::Message& message) {
  if (!state_.portals.has_named_unsent()) return std::nullopt;
  const analysis::Effects& effects = policy().planner().plan(statement).effects;
  if (!effects.uses_cursors && !effects.sets_savepoint) {
    if (effects.ends || effects.may_roll_back) state_.portals.forget_unsent();
    return std::nullopt;
  }
  if (const auto step = await_server(message)) return step;
  while (state_.portals.has_named_unsent()) restore_portal(state_.portals.first_unsent());
  return pipeline_.drain();
}

// The client has had all its rows, so only the portal's end matters.
void RequestHandler::restore_portal(std::string_view name) {
  const auto [prepared, arguments, is_latest] = state_.portals.take_unsent(name);
  if (!prepared) return;
  state_.portals.bind(name, prepared);
  policy().sent_preparation();
  const auto inject = [this](const std::string& message, Kind kind) {
    pipeline_.inject(message, kind, Disposition::errors_only);
  };
  inject(wire::encode_close({false, own_name}), Kind::close);
  inject(wire::encode(wire::Parse{own_name, prepared->statement.text, prepared->types}), Kind::parse);
  inject(wire::encode(wire::Bind{name, own_name, arguments}), Kind::bind);
  // One that changes the session has been deferred, and a second run must not undo what came after it.
  using SessionKind = analysis::SessionStatement::Kind;
  const analysis::SessionStatement& session = prepared->statement.planned->plan.session;
  const bool only_reads = session.kind == SessionKind::other || session.kind == SessionKind::state_read;
  if (only_reads || ((session.returns_values || session.releases_objects) && is_latest))
    inject(wire::encode(wire::Execute{name}), Kind::execute);
  inject(wire::encode_close({false, own_name}), Kind::close);
}

}  // namespace cistern::session::postgres
