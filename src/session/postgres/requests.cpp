// The client's messages, taken one at a time.
#include <array>

#include "protocol/postgres/answers.hpp"
#include "session/postgres/session.hpp"
#include "session/postgres/settings.hpp"

namespace cistern::session::postgres {
namespace {

constexpr std::size_t max_portals = 1024;
constexpr std::string_view transaction_id_query = "SELECT pg_catalog.txid_current_if_assigned()";
constexpr std::string_view no_arguments{"\0\0\0\0\0\0", 6};

Statement& unread_statement(Desk& desk, sql::Reason reason) {
  desk.statement = {.unread = reason};
  return desk.statement;
}

}  // namespace

Session::Step PostgresSession::on_query(const wire::Message& message) {
  // After an error in the open batch the server would ignore it, and owe no reply.
  if (batch_on_server_ && !owed_.empty()) return drain();
  Statement& statement = desk().statement;
  if (message.type == 'F') {
    unread_statement(desk(), sql::Reason::opaque_routine);
  } else if (message.size > max_statement_size) {
    unread_statement(desk(), sql::Reason::statement_too_large);
  } else if (const std::optional<std::string_view> text = wire::decode_query(message.body())) {
    policy()->read(statement, *text);
  } else {
    return reject("a Query message is malformed");
  }

  // Only the server can end a batch that it has begun.
  const sql::Reason refusal = batch_on_server_ ? sql::Reason::pipelined : sql::Reason::none;
  const bool pipelined = !owed_.empty();
  Decision decision = policy()->decide(statement, {.wire = {"Q"}, .refusal = refusal, .pipelined = pipelined});
  if (decision.action == Action::cancel && (loan() == nullptr || loan()->line() != nullptr)) {
    statements_.propose({}, nullptr, batch_);
    inject(wire::encode_query(own_name), Kind::query, Fate::cancel);
    owed_.back().defines = true;
    end_batch();
    return pass(message, false);
  }
  if (decision.action != Action::hit && decision.action != Action::relay) return obey(decision.action, message);

  unsent_portal_.prepared.reset();
  if (decision.action == Action::hit) {
    statements_.replace_unnamed_locally(nullptr);
    to_client().append(*decision.entry, decision.entry->reply());
    write_ready();
    return {message.size};
  }
  const sql::Plan& plan = decision.ticket.planned->plan;
  const bool commits_itself = plan.is_plain_write && !plan.effects.may_commit && status_ == 'I';
  if (!pipelined && !batch_on_server_ &&
      (may_ask_transaction_id(plan) || (commits_itself && policy()->wants_transaction_id()))) {
    send_query_with_transaction_id(statement.text, std::move(decision.ticket));
    return {message.size};
  }
  const bool drops_unnamed = message.type == 'Q' && statements_.may_have_unnamed();
  if (drops_unnamed) statements_.propose({}, nullptr, batch_);
  send_execute(message, Kind::query, std::move(decision.ticket));
  owed_.back().defines = drops_unnamed;
  end_batch();
  return {message.bytes.size()};
}

Session::Step PostgresSession::on_parse(const wire::Message& message) {
  auto prepared = std::make_shared<Prepared>();
  if (!read_parse(message, *prepared)) return reject("a Parse message is malformed");
  const Action action = policy()->prepare(prepared->statement, !owed_.empty());
  if (action != Action::relay) return obey(action, message);
  send_parse(message, protocol::Reader(message.body()).c_string(), std::move(prepared));
  return {message.bytes.size()};
}

Session::Step PostgresSession::on_bind(const wire::Message& message) {
  const std::optional<wire::Bind> binding = wire::decode_bind(message.body());
  if (!binding) return reject("a Bind message is malformed");
  const Statements::Found found = statements_.find(binding->statement, batch_);
  if (found.unsettled) return drain();
  if (const auto step = await_line(message)) return *step;
  if (const auto step = verify_columns(message, found.prepared)) return *step;
  send_bind(message, *binding, found);
  return {message.bytes.size()};
}

Session::Step PostgresSession::on_describe(const wire::Message& message) {
  const std::optional<wire::Target> target = wire::decode_target(message.body());
  if (!target) return reject("a Describe message is malformed");
  if (const auto step = await_line(message)) return *step;
  Statements::Found found;
  if (target->is_portal) {
    restore_portal(target->name);
  } else {
    found = statements_.find(target->name, batch_);
    if (found.unsettled) return drain();
    restore_statement(found);
  }
  pass_on_line(message, target->name, found.prepared);
  owe(Kind::describe);
  return {message.size};
}

Session::Step PostgresSession::on_execute(const wire::Message& message) {
  const std::optional<wire::Execute> execute = wire::decode_execute(message.body());
  if (!execute) return reject("an Execute message is malformed");
  if (const auto step = await_line(message)) return *step;
  restore_portal(execute->portal);
  const auto portal = portals_.find(significant(execute->portal));
  const bool known = portal != portals_.end() && portal->second;
  // An unknown statement may write anywhere, but its Bind usually fails.
  if (!known && !owed_.empty()) return drain();
  Statement& statement = known ? portal->second->statement : unread_statement(desk(), sql::Reason::cursor);
  Decision decision = policy()->decide(statement, {.refusal = sql::Reason::cursor, .pipelined = !owed_.empty()});
  if (decision.action != Action::relay) return obey(decision.action, message);
  send_execute(message, Kind::execute, std::move(decision.ticket));
  return {message.size};
}

Session::Step PostgresSession::on_close(const wire::Message& message) {
  const std::optional<wire::Target> target = wire::decode_target(message.body());
  if (!target) return reject("a Close message is malformed");
  const bool alone = loan() != nullptr && loan()->line() == nullptr;
  if (target->is_portal) {
    portals_.erase(std::string(significant(target->name)));
    if (target->name.empty()) unsent_portal_.prepared.reset();
  } else {
    statements_.propose(target->name, nullptr, batch_);
    policy()->forget_prepared(target->name);
  }
  if (alone) {
    if (!target->is_portal) statements_.accept();
    line_left();
    to_client().append(wire::close_complete);
    return {message.size};
  }
  owe(Kind::close).defines = !target->is_portal;
  return pass(message, true);
}

Session::Step PostgresSession::on_sync(const wire::Message& message) {
  if (message.size != wire::header_size) return reject("a Sync message is malformed");
  if (batch_on_server_ || !owed_.empty()) {
    if (batch_on_server_ && !skipping_ && !policy()->transaction().may_be_open() && policy()->wants_transaction_id())
      send_own(transaction_id_query, Question::transaction_id);
    inject(wire::sync, Kind::sync, Fate::relay);
    end_batch();
  } else {
    skipping_ = false;
    write_ready();
  }
  return {message.size};
}

bool PostgresSession::read_parse(const wire::Message& message, Prepared& prepared) {
  if (message.size > max_statement_size) {
    prepared.statement.unread = sql::Reason::statement_too_large;
    return true;
  }
  prepared.parse.assign(message.bytes);
  const std::optional<wire::Parse> parse =
      wire::decode_parse(std::string_view(prepared.parse).substr(wire::header_size));
  if (!parse) return false;
  prepared.types = parse->types;
  policy()->read(prepared.statement, parse->text);
  return true;
}

void PostgresSession::send_parse(const wire::Message& message, std::string_view name, PreparedPtr prepared) {
  const bool placed = loan() != nullptr && parse_on_line(name, prepared);
  statements_.propose(name, std::move(prepared), batch_);
  policy()->forget_prepared(name);
  policy()->sent_preparation();
  if (placed) return;
  owe(Kind::parse).defines = true;
  pass(message, true);
}

void PostgresSession::send_bind(const wire::Message& message, const wire::Bind& binding,
                                const Statements::Found& found) {
  restore_statement(found);
  if (binding.portal.empty()) unsent_portal_.prepared.reset();
  if (portals_.size() >= max_portals) portals_.clear();
  const auto [portal, fresh] = portals_.try_emplace(std::string(significant(binding.portal)));
  // If the name is still taken the server refuses, and the old portal stays.
  portal->second = fresh || binding.portal.empty() || portal->second == found.prepared ? found.prepared : nullptr;
  policy()->sent_preparation();
  pass_on_line(message, binding.statement, found.prepared);
  owe(Kind::bind);
}

void PostgresSession::send_execute(const wire::Message& message, Kind kind, Ticket ticket) {
  const sql::Effects& effects = ticket.planned->plan.effects;
  // What follows depends on whether the server asks for data, and on which statements are left.
  const bool must_hear = effects.copies || !effects.deallocates.empty() || message.size > max_statement_size;
  if (kind == Kind::execute && batch_on_server_ && may_ask_transaction_id(ticket.planned->plan))
    send_own(transaction_id_query, Question::transaction_id);
  Owed& owed = owe(kind);
  owed.fill = ticket.fill.get();
  owed.ticket = std::move(ticket);
  batch_executed_ = true;
  pass(message, true);
  flushed_ = kind == Kind::query;
  if (must_hear) drain();  // Only a Query streams, and that needs no Flush.
}

// Before a COMMIT. In a transaction that has failed, the question would fail, and the COMMIT would not end it.
bool PostgresSession::may_ask_transaction_id(const sql::Plan& plan) const {
  const auto ends_batch = [](const Owed& owed) { return owed.kind == Kind::sync || owed.kind == Kind::query; };
  return plan.effects.plain_end && plan.effects.may_commit && status_ != 'E' && policy()->wants_transaction_id() &&
         std::ranges::none_of(owed_, ends_batch);
}

// Nothing can come between a Query and its commit, so the text goes by the extended protocol.
void PostgresSession::send_query_with_transaction_id(std::string_view text, Ticket ticket) {
  const bool is_commit = ticket.planned->plan.effects.plain_end;
  statements_.replace_unnamed_locally(nullptr);
  statements_.forget_server();
  inject(wire::encode(wire::Parse{{}, text}), Kind::parse, Fate::swallow);
  inject(wire::encode(wire::Bind{{}, {}, no_arguments}), Kind::bind, Fate::swallow);
  if (is_commit) send_own(transaction_id_query, Question::transaction_id);
  inject(wire::encode_describe({true, {}}), Kind::describe, Fate::as_query);
  inject(wire::encode(wire::Execute{}), Kind::execute, Fate::as_query);
  owed_.back().ticket = std::move(ticket);
  if (!is_commit) send_own(transaction_id_query, Question::transaction_id);
  inject(wire::sync, Kind::sync, Fate::relay);
  end_batch();
}

void PostgresSession::restore_statement(const Statements::Found& found) {
  if (found.on_server) return;
  statements_.propose({}, found.prepared, batch_);
  if (found.prepared) {
    inject(found.prepared->parse, Kind::parse, Fate::swallow);
  } else {
    inject(wire::encode_close({}), Kind::close, Fate::swallow);
  }
  owed_.back().defines = true;
}

// The client has had all its rows, so only the portal's end matters.
void PostgresSession::restore_portal(std::string_view name) {
  if (!name.empty() || !unsent_portal_.prepared) return;
  const PreparedPtr& prepared = portals_[{}] = std::move(unsent_portal_.prepared);
  policy()->sent_preparation();
  inject(wire::encode_close({false, own_name}), Kind::close, Fate::swallow);
  inject(wire::encode(wire::Parse{own_name, prepared->statement.text, prepared->types}), Kind::parse, Fate::swallow);
  inject(wire::encode(wire::Bind{{}, own_name, unsent_portal_.arguments}), Kind::bind, Fate::swallow);
  inject(wire::encode(wire::Execute{}), Kind::execute, Fate::swallow);
  inject(wire::encode_close({false, own_name}), Kind::close, Fate::swallow);
}

PostgresSession::Owed& PostgresSession::owe(Kind kind, Fate fate) {
  batch_on_server_ = batch_on_server_ || fate != Fate::hide;
  flushed_ = false;
  owed_.push_back({.kind = kind, .fate = fate});
  return owed_.back();
}

void PostgresSession::inject(std::string_view message, Kind kind, Fate fate) {
  owe(kind, fate);
  send(message);
}

void PostgresSession::end_batch() {
  policy()->seal();
  ++batch_;
  batch_on_server_ = false;
  batch_executed_ = false;
  skipping_ = false;
  flushed_ = true;
}

Session::Step PostgresSession::obey(Action action, const wire::Message& message) {
  if (action == Action::refuse || (action == Action::cancel && loan() != nullptr && loan()->line() == nullptr))
    return fail_alone(message, action);
  switch (action) {
    case Action::probe:
    case Action::catch_up: send_own(policy()->start_probe(), Question::probe); break;
    // A Parse that fails puts the server's transaction where a cancelled statement would.
    case Action::cancel: inject(wire::encode(wire::Parse{own_name, own_name}), Kind::parse, Fate::cancel); break;
    default: break;
  }
  return drain();
}

Session::Step PostgresSession::drain() {
  if (!std::exchange(flushed_, true)) send(wire::flush);
  draining_ = !owed_.empty();
  return stalled;
}

// It has names of its own, so the client's unnamed statement and portal survive it.
void PostgresSession::send_own(std::string_view query, Question question) {
  const bool own_batch = !batch_on_server_;
  const Fate fate = own_batch ? Fate::hide : Fate::swallow;
  // An earlier one that failed may have left its statement behind.
  inject(wire::encode_close({false, own_name}), Kind::close, fate);
  inject(wire::encode(wire::Parse{own_name, query}), Kind::parse, fate);
  inject(wire::encode(wire::Bind{own_name, own_name, binary_results}), Kind::bind, fate);
  inject(wire::encode(wire::Execute{own_name}), Kind::execute, fate);
  owed_.back().question = question;
  inject(wire::encode_close({true, own_name}), Kind::close, fate);
  inject(wire::encode_close({false, own_name}), Kind::close, fate);
  if (!own_batch) return;
  inject(wire::sync, Kind::sync, fate);
  policy()->seal();
  flushed_ = true;
}

void PostgresSession::write_ready() {
  const std::array ready{'Z', '\0', '\0', '\0', '\5', status_};
  to_client().append({ready.data(), ready.size()});
  batch_executed_ = false;
  if (status_ == 'I') unsent_portal_.prepared.reset();
}

}  // namespace cistern::session::postgres
