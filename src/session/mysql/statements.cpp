// The commands that carry or name a statement, and hits.
#include <algorithm>
#include <array>
#include <utility>

#include "protocol/crypto.hpp"
#include "session/mysql/session.hpp"
#include "sql/found_rows.hpp"

namespace cistern::session::mysql {
namespace {

using Shape = wire::Reply::Shape;
using wire::Command;

bool is_oversized(const wire::Packet& packet) { return packet.size > max_statement_size; }

// A query that reads no stored table, yet clears the warnings and finds this many rows.
std::string query_that_finds(std::uint64_t rows) {
  std::string query = "SELECT 1 FROM (SELECT 1) t";
  for (std::uint64_t reach = 1; reach < rows; reach *= 4) {
    query.append(", (SELECT 1 UNION ALL SELECT 1 UNION ALL SELECT 1 UNION ALL SELECT 1) t" + std::to_string(reach));
  }
  return query.append(rows == 0 ? " LIMIT 0" : " LIMIT 1 OFFSET " + std::to_string(rows - 1));
}

}  // namespace

Session::Step MysqlSession::on_query(const wire::Packet& packet) {
  Statement& statement = desk().statement;
  const auto text = is_oversized(packet) ? std::nullopt : wire::decode_query(packet.payload(), capabilities_);
  if (text) {
    policy()->read(statement, *text);
  } else {
    statement = {.unread = is_oversized(packet) ? sql::Reason::statement_too_large : sql::Reason::not_understood};
  }
  const std::optional<Step> step = offer(packet, statement, {.wire = {"Q"}});
  return step ? *step : forward(packet, Shape::results, Purpose::statement);
}

Session::Step MysqlSession::on_prepare(const wire::Packet& packet) {
  auto prepared = std::make_unique<Prepared>();
  if (is_oversized(packet)) {
    prepared->statement.unread = sql::Reason::statement_too_large;
  } else {
    prepared->text = packet.payload().substr(1);
    policy()->read(prepared->statement, prepared->text);
  }
  constexpr std::size_t max_pooled_statements = 16'382;
  if (loan() != nullptr && (is_oversized(packet) || prepared_bytes_ + packet.size > max_prepared_bytes ||
                            prepared_.size() >= max_pooled_statements)) {
    return fail_alone(packet,
                      {"42000", 1461, "Cistern: a connection may have 16,382 prepared statements, of 16 MB in all"});
  }
  const Action action = policy()->prepare(prepared->statement, false);
  if (action != Action::relay) return obey(action, packet);
  if (loan() != nullptr) {
    prepared->shared_key = policy()->sharing_key(prepared->statement);
    prepared->own_key = protocol::Reader(protocol::random_bytes(8)).big_endian(8);
  }
  preparing_ = std::move(prepared);
  return forward(packet, Shape::prepared, Purpose::prepare);
}

Session::Step MysqlSession::on_execute(const wire::Packet& packet) {
  Prepared* const prepared = find_prepared(packet);
  // The server has no such statement either.
  if (prepared == nullptr)
    return loan() != nullptr ? on_pooled_statement_command(packet, nullptr) : forward(packet, Shape::results);
  executing_ = prepared;

  const bool readable = static_cast<Command>(packet.marker()) == Command::execute && !is_oversized(packet);
  const auto execute =
      readable ? wire::decode_execute(packet.payload(), prepared->parameter_count, capabilities_) : std::nullopt;
  if (!execute && !prepared->unsent_types.empty() && !prepared->has_long_data) {
    // This packet cannot be rewritten, so the server learns the types from the read that gave them.
    return inject(std::exchange(prepared->unsent_types, {}));
  }
  const bool gives_types = execute && !execute->types.empty();
  if (gives_types) prepared->types.assign(execute->types);

  prepared->wants_own = prepared->wants_own || !execute || execute->opens_cursor;
  Request request{.refusal = sql::Reason::cursor};
  if (execute && !prepared->has_long_data &&
      wire::decode_parameters(*execute, prepared->types, capabilities_, desk().parameters)) {
    request = {.wire = {"E", prepared->types, execute->nulls, execute->values}, .parameters = desk().parameters};
    // Only a real execution closes a cursor.
    if (execute->opens_cursor || prepared->has_cursor) request.refusal = sql::Reason::cursor;
    if (prepared->may_be_gone) request.refusal = sql::Reason::unknown_state;
  }
  if (const std::optional<Step> step = offer(packet, prepared->statement, request)) {
    if (step->consumed > 0 && gives_types && loan() == nullptr) prepared->unsent_types.assign(packet.bytes);
    return *step;
  }

  // Another client may have given the line's statement other types.
  const bool lacks_types =
      execute && !gives_types && (!prepared->unsent_types.empty() || (loan() != nullptr && !prepared->types.empty()));
  prepared->unsent_types.clear();
  prepared->has_long_data = false;
  prepared->has_cursor = !execute || execute->opens_cursor;
  // It may carry types that Cistern has not read.
  if (!execute) prepared->types.clear();
  expect(prepared->has_cursor ? Shape::cursor : Shape::results, Purpose::statement);
  if (!lacks_types) return pass_on_line(packet, prepared);
  const std::string typed = wire::encode_with_types(*execute, prepared->types);
  pass_on_line({0, typed.size(), typed}, prepared);
  return {packet.size};
}

Session::Step MysqlSession::on_statement_command(const wire::Packet& packet) {
  const auto command = static_cast<Command>(packet.marker());
  Prepared* const prepared = find_prepared(packet);
  const std::optional<Step> pooled =
      loan() != nullptr ? std::optional(on_pooled_statement_command(packet, prepared)) : std::nullopt;
  if (pooled && (pooled->consumed == 0 || command == Command::fetch)) return *pooled;
  if (prepared != nullptr) {
    prepared->has_long_data = command == Command::send_long_data;
    if (command == Command::reset) prepared->has_cursor = false;
    if (command == Command::close) {
      const std::uint32_t id = wire::decode_id(packet.payload()).value_or(0);
      prepared_bytes_ -= prepared->text.size();
      prepared_.erase(id == wire::last_statement ? last_prepared_ : id);
    }
  }
  if (pooled) return *pooled;
  return command == Command::reset ? forward(packet, Shape::results) : pass(packet);
}

MysqlSession::Prepared* MysqlSession::find_prepared(const wire::Packet& packet) {
  const std::uint32_t id = wire::decode_id(packet.payload()).value_or(0);
  const bool means_last = id == wire::last_statement && identity_.flavour == Flavour::mariadb;
  const auto found = prepared_.find(means_last ? last_prepared_ : id);
  return found == prepared_.end() ? nullptr : found->second.get();
}

// Returns nothing if the command is to be sent.
std::optional<Session::Step> MysqlSession::offer(const wire::Packet& packet, Statement& statement,
                                                 const Request& request) {
  if (loan() != nullptr) {
    if (const auto step = answer_alone(packet, statement)) return step;
  } else if (policy()->is_followed() && ask_for_gtids(policy()->plan(statement))) {
    return stalled;
  } else if (unseen_.found_rows) {
    const sql::Effects& effects = policy()->plan(statement).effects;
    if (effects.reads_found_rows || (effects.reads_diagnostics && unseen_.last_statement)) return replay_hits();
  }
  Decision decision = policy()->decide(statement, request);
  if (statement.planned) {
    skipped_rows_ =
        sql::skipped_rows(statement.planned->plan, {statement.text, statement.scan.literals, request.parameters});
  }
  switch (decision.action) {
    case Action::relay:
      ticket_ = std::move(decision.ticket);
      if (std::ranges::count(ticket_.planned->plan.effects.sets, tracked_list_variable) > 0) reports_gtids() = false;
      unseen_.last_statement = false;
      return std::nullopt;
    case Action::hit:
      serve(*decision.entry);
      if (leftovers_) leftovers_->replayed = false;
      // The read would have cleared them, and they outlive statements that use no table.
      if (leftovers_) leftovers_->warnings.clear();
      if (has_diagnostics_ && (loan() == nullptr || loan()->line() != nullptr)) replay_hits();
      return Step{packet.size};
    default: return obey(decision.action, packet);
  }
}

// Returns true if the statement must wait for the answer. The question would replace ROW_COUNT().
bool MysqlSession::ask_for_gtids(const sql::Plan& plan) {
  const bool writes = !plan.table_writes.empty() || plan.change;
  if (!writes || identity_.flavour != Flavour::mariadb || plan.effects.reads_diagnostics ||
      std::exchange(reports_gtids(), true)) {
    return false;
  }
  inject(wire::encode_query(report_gtids_query, capabilities_));
  return true;
}

Session::Step MysqlSession::obey(Action action, const wire::Packet& packet) {
  if (action == Action::cancel) return fail_alone(packet, {"70100", 1317, "Query execution was interrupted"});
  if (action == Action::refuse) return fail_alone(packet, loan()->take_refusal());
  if (action == Action::probe) {
    return inject(wire::encode_query(policy()->start_probe(), capabilities_), Purpose::probe);
  }
  if (action != Action::catch_up) return stalled;
  const bool begun = (status_ & wire::status::in_transaction) != 0;
  return inject(begun ? wire::encode(Command::ping) : wire::encode_query("START TRANSACTION", capabilities_));
}

void MysqlSession::serve(const cache::Entry& entry) {
  std::uint16_t own = status_ & wire::status::of_connection;
  if ((own & wire::status::autocommit) == 0) own |= wire::status::in_transaction;

  const std::string_view reply = entry.reply();
  std::size_t done = 0;
  for (const std::size_t offset : entry.facts().status_offsets) {
    if (offset == 0) continue;
    const auto status = (protocol::Reader(reply.substr(offset)).little_endian(2) & ~wire::status::of_connection) | own;
    const std::array bytes{static_cast<char>(status), static_cast<char>(status >> 8U)};
    to_client().append(entry, reply.substr(done, offset - done));
    to_client().append({bytes.data(), bytes.size()});
    done = offset + bytes.size();
  }
  to_client().append(reply.substr(done));
  unseen_ = {entry.facts().rows + skipped_rows_, true};
}

Session::Step MysqlSession::replay_hits() {
  if (leftovers_ && unseen_.found_rows) leftovers_->found_rows = unseen_.found_rows;
  const std::uint64_t rows = (leftovers_ ? leftovers_->found_rows : unseen_.found_rows).value_or(0);
  unseen_ = {};
  has_diagnostics_ = false;
  return inject(wire::encode_query(query_that_finds(rows), capabilities_));
}

}  // namespace cistern::session::mysql
