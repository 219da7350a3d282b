#include "session/mysql/requests.hpp"

#include <array>
#include <utility>

#include "analysis/found_rows.hpp"
#include "catalog/names.hpp"
#include "session/mysql/verdict.hpp"
#include "session/mysql/warnings.hpp"
#include "sql/lexer.hpp"

namespace cistern::session::mysql {
namespace {

using wire::Command;

// Of a command too large to read whole, this much gives its statement and its flags.
constexpr std::size_t oversized_head = 64;
constexpr std::size_t longest_name = 64;

bool is_oversized(const wire::Packet& packet) { return packet.size > policy::max_statement_size; }

}  // namespace

Step RequestHandler::step(std::string_view input) {
  if (context_.client_rest.size > 0) return context_.continue_client_message(input);
  const std::optional<wire::Packet> packet = wire::peek(input);
  if (!packet) return needs_bytes;
  if (channel_.input != Channel::Input::new_command) return channel_.continue_input(*packet);
  // After a refused login there is no policy, and the server is about to close.
  if (!channel_.is_answered() || !context_.policy) return stalled;

  state_.statements.executing = nullptr;
  state_.substitution.reset();
  channel_.next_sequence = packet->sequence + 1;
  context_.note_relayed(false);
  if (packet->sequence != 0) return context_.reject("the client sent a packet out of order");
  if (packet->size == wire::header_size) return context_.reject("the client sent an empty command");
  if (packet->bytes.size() < (is_oversized(*packet) ? oversized_head : packet->size)) return needs_bytes;
  return on_command(*packet);
}

Step RequestHandler::on_command(const wire::Packet& packet) {
  switch (static_cast<Command>(packet.marker())) {
    case Command::query: return on_query(packet);
    case Command::prepare: return on_prepare(packet);
    case Command::execute:
    case Command::bulk_execute: return on_execute(packet);
    case Command::send_long_data:
    case Command::fetch:
    case Command::close:
    case Command::reset: return on_statement_command(packet);
    case Command::quit: server_.say_goodbye(packet); return goodbye;
    case Command::change_user: return on_change_user(packet);
    case Command::init_db: return on_use(packet);
    case Command::reset_connection:
      if (const auto step = await_deferred(packet)) return *step;
      return server_.reset(packet);
    // COM_REFRESH commits.
    case Command::refresh: return run_text(packet, policy().planner().read("COMMIT"), {});
    case Command::ping: return on_ping(packet);
    case Command::process_kill:
      if (const auto step = server_.kill(packet, wire::decode_id(packet.payload()).value_or(0), true)) return *step;
      [[fallthrough]];
    case Command::shutdown:
    case Command::process_info: return server_.forward(packet, Shape::results);
    case Command::field_list: return server_.forward(packet, Shape::rows);
    case Command::statistics:
    case Command::debug: return server_.forward(packet, Shape::single);
    case Command::register_replica: return forward_for_good(packet, Shape::results);
    case Command::binlog_dump:
    case Command::binlog_dump_gtid: return forward_for_good(packet, Shape::rows);
    case Command::set_option: return forward_for_good(packet, Shape::single);
  }
  return context_.reject("the client sent an unknown command");
}

Step RequestHandler::forward_for_good(const wire::Packet& packet, Shape shape) {
  const Step step = server_.forward(packet, shape);
  server_.keep_for_good();
  return step;
}

std::optional<Step> RequestHandler::await_deferred(const wire::Packet& packet) {
  switch (server_.catch_up()) {
    case Server::Availability::ready: return std::nullopt;
    case Server::Availability::waiting: return stalled;
    case Server::Availability::refused: break;
  }
  return channel_.answer_error(packet, server_.take_refusal());
}

// A session without a connection needs none for this, while the monitor shows that the server is there.
Step RequestHandler::on_ping(const wire::Packet& packet) {
  if (!server_.is_attached() && !server_.is_down()) return channel_.answer_ok(packet);
  return server_.forward(packet, Shape::results);
}

Step RequestHandler::on_use(const wire::Packet& packet) {
  const std::string_view name = packet.payload().substr(1);
  const bool is_plain = !name.empty() && name.size() <= longest_name && sql::is_ascii(name) &&
                        name.find_first_of(std::string_view("\\\0", 2)) == std::string_view::npos;
  const std::string text = "USE " + catalog::enclosed(is_plain ? name : "?", '`');
  return run_text(packet, policy().planner().read(text), {.wire = {"USE"}, .may_be_local = is_plain});
}

Step RequestHandler::on_change_user(const wire::Packet& packet) {
  const auto change =
      is_oversized(packet) ? std::nullopt : wire::decode_change_user(packet.payload(), channel_.capabilities);
  if (!change) return context_.reject("a COM_CHANGE_USER packet is malformed");
  if (const auto step = await_deferred(packet)) return *step;
  if (!channel_.ahead.empty()) return stalled;
  login_ = server_.change_user(*change);
  return stalled;
}

Step RequestHandler::on_query(const wire::Packet& packet) {
  const auto text = is_oversized(packet) ? std::nullopt : wire::decode_query(packet.payload(), channel_.capabilities);
  const auto cause = is_oversized(packet) ? analysis::Reason::statement_too_large : analysis::Reason::not_understood;
  Statement& statement = text ? policy().planner().read(*text) : context_.worker.statements.unread(cause);
  return run_text(packet, statement, {.wire = {"Q"}, .may_be_local = true});
}

Step RequestHandler::run_text(const wire::Packet& packet, Statement& statement, const policy::Request& request) {
  if (const std::optional<Step> step = offer(packet, statement, request)) return *step;
  channel_.expect(Shape::results, Purpose::statement);
  if (!state_.substitution) return channel_.forward(packet);
  // The query's attributes come before its text.
  std::string payload(packet.payload().substr(0, packet.payload().size() - statement.text.size()));
  context_.send(wire::frame(0, payload.append(state_.substitution->text)));
  return channel_.drop(packet);
}

Step RequestHandler::on_prepare(const wire::Packet& packet) {
  // Until the server has prepared it, it counts as failed.
  state_.statements.last_id = 0;
  state_.diagnostics.warned_setting.clear();
  if (const std::optional<Refusal> refusal = server_.refusal_to_prepare(packet))
    return channel_.answer_error(packet, *refusal);
  auto prepared = std::make_unique<Prepared>();
  if (is_oversized(packet)) {
    prepared->statement.unread = analysis::Reason::statement_too_large;
  } else {
    prepared->text = packet.payload().substr(1);
    prepared->statement = policy().planner().read(prepared->text);
  }
  policy::Decision decision = local_.prepare(prepared->statement);
  if (decision.action == Action::hit) {
    local_.answer_prepare(std::move(prepared), *decision.entry);
    return {packet.size};
  }
  if (decision.action != Action::relay) return obey(decision.action, packet, prepared->statement);
  state_.running = {std::move(decision.relayed)};
  server_.will_prepare(*prepared);
  state_.statements.preparing = std::move(prepared);
  channel_.expect(Shape::prepared, Purpose::prepare);
  return channel_.forward(packet);
}

Step RequestHandler::on_execute(const wire::Packet& packet) {
  Prepared* const prepared = state_.statements.executing = find_prepared(packet);
  if (prepared == nullptr) return server_.statement_command(packet, nullptr);

  const bool is_readable = static_cast<Command>(packet.marker()) == Command::execute && !is_oversized(packet);
  const auto execute = is_readable
                           ? wire::decode_execute(packet.payload(), prepared->parameter_count, channel_.capabilities)
                           : std::nullopt;
  if (!execute && !prepared->unsent_types.empty() && !prepared->has_long_data) {
    if (const auto step = server_.before_offer(packet, prepared->statement)) return *step;
    if (server_.acquire(&prepared->statement, Server::Host::primary) != Server::Availability::ready) return stalled;
    // This packet cannot be rewritten, so the server learns the types from the read that gave them.
    std::string id;
    protocol::put_little_endian(id, prepared->server_id, 4);
    return channel_.run({pool::InternalQuery::Kind::packet,
                         std::exchange(prepared->unsent_types, {}).replace(wire::header_size + 1, id.size(), id)});
  }
  const bool gives_types = execute && !execute->types.empty();
  if (gives_types && prepared->types != execute->types) prepared->types.assign(execute->types);
  if (!execute || execute->opens_cursor) prepared->needs_own_copy = true;

  const std::optional<Step> step = offer(packet, prepared->statement, request_for(*prepared, execute));
  if (!step) return send_execute(packet, *prepared, execute);
  if (step->consumed > 0 && gives_types) server_.types_not_sent(*prepared, packet);
  return *step;
}

policy::Request RequestHandler::request_for(Prepared& prepared, const std::optional<wire::Execute>& execute) {
  std::vector<analysis::Parameter>& parameters = context_.worker.parameters;
  if (!execute || prepared.has_long_data ||
      !wire::decode_parameters(*execute, prepared.types, channel_.capabilities, parameters))
    return {.refusal = analysis::Reason::cursor};
  policy::Request request{.wire = {"E", prepared.types, execute->nulls, execute->values}, .parameters = parameters};
  // Only a real execution closes a cursor.
  if (execute->opens_cursor || prepared.has_cursor) request.refusal = analysis::Reason::cursor;
  if (prepared.may_be_gone) request.refusal = analysis::Reason::unknown_state;
  request.may_be_local = request.refusal == analysis::Reason::none;
  return request;
}

Step RequestHandler::send_execute(const wire::Packet& packet, Prepared& prepared,
                                  const std::optional<wire::Execute>& execute) {
  const bool lacks_types = execute && execute->types.empty() && server_.needs_types(prepared);
  prepared.unsent_types.clear();
  prepared.has_long_data = false;
  prepared.has_cursor = !execute || execute->opens_cursor;
  // It may carry types that Cistern has not read.
  if (!execute) prepared.types.clear();
  channel_.expect(prepared.has_cursor ? Shape::cursor : Shape::results, Purpose::statement);
  if (!lacks_types) return server_.send_for_statement(packet, prepared);
  const std::string typed = wire::encode_with_types(*execute, prepared.types);
  server_.send_for_statement({0, typed.size(), typed}, prepared);
  return {packet.size};
}

Step RequestHandler::on_statement_command(const wire::Packet& packet) {
  const auto command = static_cast<Command>(packet.marker());
  Prepared* const prepared = state_.statements.executing = find_prepared(packet);
  const Step step = server_.statement_command(packet, prepared);
  if (prepared == nullptr || step.consumed == 0 || command == Command::fetch) return step;
  prepared->has_long_data = command == Command::send_long_data;
  if (command == Command::reset) {
    prepared->has_cursor = false;
    prepared->late_error.clear();
  }
  if (command == Command::close) state_.statements.erase(*prepared);
  return step;
}

Prepared* RequestHandler::find_prepared(const wire::Packet& packet) const {
  const std::uint32_t id = wire::decode_id(packet.payload()).value_or(0);
  return state_.statements.find(id == wire::last_statement && state_.is_mariadb() ? state_.statements.last_id : id);
}

std::optional<Step> RequestHandler::offer(const wire::Packet& packet, Statement& statement,
                                          const policy::Request& request) {
  if (const auto step = server_.before_offer(packet, statement)) return step;
  policy::Decision decision = local_.decide(statement, request);
  if (decision.action == Action::answer) {
    local_.answer(statement, state_.statements.executing != nullptr);
    return Step{packet.size};
  }
  if (decision.action != Action::hit && decision.action != Action::relay)
    return obey(decision.action, packet, statement);
  const analysis::Plan& plan = statement.planned->plan;
  const std::uint64_t skipped_rows =
      analysis::skipped_rows(plan, {statement.text, statement.scan.literals, request.parameters});
  Diagnostics& diagnostics = state_.diagnostics;
  diagnostics.last = decision.action == Action::hit ? Diagnostics::Last::local_rows : Diagnostics::Last::server;
  if (decision.action == Action::relay) {
    state_.running = {std::move(decision.relayed), skipped_rows};
    state_.running.may_keep_warnings = !state_.is_mariadb() && is_repeatable_setting(statement);
    server_.note_tracked_variables(plan);
    return std::nullopt;
  }
  serve(*decision.entry);
  const cache::ReplyFacts& facts = decision.entry->facts();
  diagnostics.found_rows = plan.effects.calculates_found_rows ? facts.found_rows : facts.rows + skipped_rows;
  diagnostics.warned_setting.clear();
  server_.hit_served();
  // On the server, this read would have cleared the warnings.
  if (diagnostics.server_has_warnings && server_.is_attached()) server_.replay_hits();
  return Step{packet.size};
}

Step RequestHandler::ask() {
  Diagnostics& diagnostics = state_.diagnostics;
  diagnostics.keep_known_count();
  // The question's first column is FOUND_ROWS().
  const auto done = [this, &diagnostics, was_unread = diagnostics.count_is_unread()](pool::InternalResult& result) {
    if (std::optional<Refusal> error = read_interruption(result.error))
      return policy().question_failed(std::move(*error));
    if (!result.row.empty() && !result.row[0].empty()) {
      if (was_unread) diagnostics.found_rows = std::strtoull(result.row[0].c_str(), nullptr, 10);
      diagnostics.server_found_rows = 1U;
      diagnostics.server_has_warnings = false;
    }
    policy().question_answered(std::move(result.row));
  };
  return channel_.run(pool::InternalQuery::asking(policy().start_question(), done));
}

Step RequestHandler::obey(Action action, const wire::Packet& packet, const Statement& statement) {
  switch (action) {
    case Action::cancel: return channel_.answer_error(packet, {"70100", 1317, "Query execution was interrupted"});
    case Action::refuse: return channel_.answer_error(packet, server_.take_refusal());
    case Action::probe: return state_.send_probe();
    case Action::catch_up:
      if (!channel_.status.certain || channel_.status.has(wire::status::in_transaction))
        return channel_.run({pool::InternalQuery::Kind::ping});
      return channel_.run({.text = "START TRANSACTION"});
    case Action::take_snapshot:
      return channel_.run(
          {.text = policy().start_snapshot_read(statement),
           .done = [this](const pool::InternalResult& result) { policy().snapshot_read(result.succeeded); }});
    case Action::ask: return ask();
    case Action::fail:
      state_.diagnostics.last = Diagnostics::Last::server;
      return channel_.answer_error(packet, policy().take_failure());
    case Action::hit:
    case Action::answer:
    case Action::describe:
    case Action::begin_snapshot:
    case Action::relay:
    case Action::drain:
    case Action::discard_plans:
    case Action::wait: break;
  }
  return stalled;
}

// The stored reply has the status flags of the connection that filled it.
void RequestHandler::serve(const cache::Entry& entry) {
  std::uint16_t own = channel_.status.of_connection();
  if ((own & wire::status::autocommit) == 0) own |= wire::status::in_transaction;

  const std::string_view reply = entry.reply();
  std::size_t done = 0;
  for (const std::size_t offset : entry.facts().status_offsets) {
    if (offset == 0) continue;
    const std::uint64_t stored = protocol::Reader(reply.substr(offset)).little_endian(2);
    const std::uint64_t status = (stored & ~wire::status::of_connection) | own;
    if (status == stored) continue;
    const std::array bytes{static_cast<char>(status), static_cast<char>(status >> 8U)};
    context_.to_client.append(entry, reply.substr(done, offset - done));
    context_.to_client.append({bytes.data(), bytes.size()});
    done = offset + bytes.size();
  }
  context_.to_client.append(entry, reply.substr(done));
}

}  // namespace cistern::session::mysql
