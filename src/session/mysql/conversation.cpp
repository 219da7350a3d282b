#include "session/mysql/conversation.hpp"

#include "session/mysql/dedicated_server.hpp"
#include "session/mysql/pooled_server.hpp"

namespace cistern::session::mysql {
namespace {

std::unique_ptr<Server> make_server(SessionState& state, pool::Logins* logins) {
  if (logins == nullptr) return std::make_unique<DedicatedServer>(state);
  return std::make_unique<PooledServer>(state, *logins);
}

// Numbers from 2000 belong to the client libraries, which refuse them from a server.
std::uint16_t code_of(Fault fault) {
  switch (fault) {
    case Fault::too_many_clients: return 1040;
    case Fault::not_allowed: return 1045;
    case Fault::bad_message: return 1047;
    case Fault::shutting_down: return 1053;
    case Fault::server_lost: break;
  }
  return 1158;
}

}  // namespace

MysqlConversation::MysqlConversation(SessionContext& context, pool::Logins* logins)
    : Conversation(context), state_(context), server_(make_server(state_, logins)) {}

const policy::Fill* MysqlConversation::running_fill() const {
  const std::unique_ptr<policy::Fill>& fill = state_.running.statement.fill;
  return fill && fill->running() ? fill.get() : nullptr;
}

void MysqlConversation::refuse_fills(analysis::Reason reason) {
  if (state_.running.statement.fill) state_.running.statement.fill->refuse(reason);
}

bool MysqlConversation::ends_with_goodbye(std::string_view input) const {
  if (!input.ends_with(pool::mysql_exchanges.goodbye)) return false;
  // The same bytes could end a value.
  for (auto packet = wire::peek(input); packet && packet->complete(); packet = wire::peek(input)) {
    if (packet->bytes == pool::mysql_exchanges.goodbye) return true;
    input.remove_prefix(packet->size);
  }
  return false;
}

std::string MysqlConversation::encode_fault(Fault fault, std::string_view text) const {
  return state_.channel.encode_error(code_of(fault), fault == Fault::not_allowed ? "28000" : "08S01", text);
}

Step MysqlConversation::step_command(std::string_view input) {
  const Step step = requests_.step(input);
  std::unique_ptr<Login> login = requests_.take_login();
  if (!login) return step;
  start_login(std::move(login));
  return step_client(input);
}

}  // namespace cistern::session::mysql
