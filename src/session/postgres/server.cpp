#include "session/postgres/server.hpp"

#include <utility>

namespace cistern::session::postgres {
namespace {

// A deferred execution may have brought it since it was found.
bool is_on_server(std::string_view name, const Statements::Found& found) {
  return found.on_server || (!name.empty() && !found.prepared->is_unsent);
}

}  // namespace

void Server::restore_statement(std::string_view name, const Statements::Found& found, Disposition disposition) {
  if (!is_on_server(name, found)) parse_late(name, found.prepared, disposition);
}

void Server::restore_for_use(std::string_view name, const Statements::Found& found) {
  const PreparedPtr& prepared = found.prepared;
  if (!prepared || prepared->pooled || !prepared->may_change_columns()) return restore_statement(name, found);
  if (!is_on_server(name, found)) {
    parse_late(name, prepared, Disposition::errors_only);
    check_columns(name, prepared);
  } else if (!prepared->columns->match()) {
    // The server keeps its copy until another has passed the check, since the client may yet DEALLOCATE it.
    parse_as_own(prepared->statement.text, prepared);
    for (const std::string_view each : {own_name, name})
      pipeline_.inject(wire::encode_close({false, each}), Kind::close, Disposition::errors_only);
    parse_late(name, prepared, Disposition::errors_only);
  }
}

void Server::parse_as_own(std::string_view text, const PreparedPtr& prepared) {
  pipeline_.inject(wire::encode_close({false, own_name}), Kind::close, Disposition::errors_only);
  pipeline_.inject(wire::encode(wire::Parse{own_name, text, prepared->parameter_types()}), Kind::parse,
                   Disposition::errors_only);
  if (prepared->may_change_columns()) check_columns(own_name, prepared);
}

// The server notices new columns only in a statement that it has kept since the client's Parse. Nothing can be assumed
// of a later Parse, which may wait for a migration's lock, so the statement does not run until it has been described.
PendingReply& Server::check_columns(std::string_view name, const PreparedPtr& prepared) {
  Columns& columns = *prepared->columns;
  // The client knows nothing yet, and its own Parse could have come as late as this one.
  if (columns.undescribed_in_batch == pipeline_.batch.number && !pipeline_.batch.has_executed) columns.expected.reset();
  columns.found.reset();
  PendingReply& reply = pipeline_.describe(name, prepared);
  if (!columns.expected) {
    reply.fixes = prepared;
  } else if (prepared->may_change_columns()) {
    pipeline_.await_description();
  }
  return reply;
}

void Server::parse_late(std::string_view name, const PreparedPtr& prepared, Disposition disposition) {
  if (prepared && prepared->columns) prepared->columns->found.reset();
  state_.statements.propose(name, prepared, pipeline_.batch.number);
  const std::string message =
      prepared ? wire::encode(wire::Parse{name, prepared->statement.text, prepared->parameter_types()})
               : wire::encode_close({});
  pipeline_.inject(message, prepared ? Kind::parse : Kind::close, disposition).defines = true;
  state_.policy().sent_preparation();
}

// Cistern's own portal and statement leave the client's unnamed ones alone.
std::string Server::encode_deferred_run(std::string_view name, const PreparedPtr& prepared,
                                        std::string_view arguments) {
  const bool is_kept = !name.empty() && state_.statements.find(name, pipeline_.batch.number).prepared == prepared;
  std::string messages;
  if (!is_kept) {
    messages = wire::encode_close({false, own_name}) +
               wire::encode(wire::Parse{own_name, prepared->statement.text, prepared->types});
  }
  const std::string statement = is_kept ? prepare_deferred(name, *prepared, messages) : std::string(own_name);
  return messages + wire::encode(wire::Bind{own_name, statement, arguments}) + wire::encode(wire::Execute{own_name}) +
         wire::encode_close({true, own_name}) + wire::encode_close({false, own_name}) + std::string(wire::sync);
}

std::string Server::prepare_deferred(std::string_view name, Prepared& prepared, std::string& messages) {
  if (std::exchange(prepared.is_unsent, false))
    messages += wire::encode(wire::Parse{name, prepared.statement.text, prepared.parameter_types()});
  return std::string(name);
}

void Server::send_deferred(const policy::Deferred& statement) {
  state_.context.count_sent(statement);
  const bool fails = statement.kind == policy::Deferred::Kind::failure;
  pipeline_.inject(statement.messages(), Kind::query, fails ? Disposition::deferred_failure : Disposition::deferred);
}

}  // namespace cistern::session::postgres
