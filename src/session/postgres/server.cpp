#include "session/postgres/server.hpp"

#include <utility>

namespace cistern::session::postgres {

std::string Server::parse_again(const PreparedPtr& prepared) {
  pipeline_.inject(wire::encode_close({false, own_name}), Kind::close, Disposition::errors_only);
  pipeline_.inject(wire::encode(wire::Parse{own_name, prepared->statement.text, prepared->parameter_types()}),
                   Kind::parse, Disposition::errors_only);
  return std::string(own_name);
}

void Server::restore_statement(std::string_view name, const Statements::Found& found, Disposition disposition) {
  const PreparedPtr& prepared = found.prepared;
  // A deferred execution may have brought it since it was found.
  if (found.on_server || (!name.empty() && !prepared->is_unsent)) return;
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
