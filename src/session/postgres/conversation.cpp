#include "session/postgres/conversation.hpp"

#include "session/postgres/dedicated_server.hpp"
#include "session/postgres/pooled_server.hpp"
#include "session/postgres/startup.hpp"

namespace cistern::session::postgres {
namespace {

std::unique_ptr<Server> make_server(SessionState& state, pool::Logins* logins) {
  if (logins == nullptr) return std::make_unique<DedicatedServer>(state);
  return std::make_unique<PooledServer>(state, *logins);
}

}  // namespace

PostgresConversation::PostgresConversation(SessionContext& context, pool::Logins* logins)
    : Conversation(context), state_(context), server_(make_server(state_, logins)) {}

void PostgresConversation::begin() { start_login(std::make_unique<Startup>(state_.context, *server_)); }

const policy::Fill* PostgresConversation::running_fill() const {
  for (const PendingReply& pending : state_.pipeline.pending) {
    if (pending.statement.fill && pending.statement.fill->running()) return pending.statement.fill.get();
  }
  return nullptr;
}

void PostgresConversation::refuse_fills(analysis::Reason reason) { state_.pipeline.refuse_fills(reason); }

bool PostgresConversation::ends_with_goodbye(std::string_view input) const {
  if (!input.ends_with(pool::postgres_exchanges.goodbye)) return false;
  // The same bytes could end a value.
  for (auto message = wire::peek(input); message && message->complete(); message = wire::peek(input)) {
    if (message->type == 'X') return true;
    input.remove_prefix(message->size);
  }
  return false;
}

std::string PostgresConversation::encode_fault(Fault fault, std::string_view text) const {
  switch (fault) {
    case Fault::bad_message: return wire::encode_error("FATAL", "08P01", text);
    case Fault::too_many_clients: return wire::encode_error("FATAL", "53300", text);
    case Fault::shutting_down: return wire::encode_error("FATAL", "57P01", text);
    case Fault::not_allowed: return wire::encode_error("FATAL", "28000", text);
    case Fault::server_lost: break;
  }
  return wire::encode_error("FATAL", "08006", text);
}

std::string PostgresConversation::encode_refusal(const Refusal& refusal) const {
  return wire::encode_error("FATAL", refusal.sql_state, refusal.message);
}

}  // namespace cistern::session::postgres
