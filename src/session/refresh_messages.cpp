#include "session/refresh_messages.hpp"

#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/packets.hpp"
#include "protocol/postgres/messages.hpp"

namespace cistern::session {
namespace {

std::string postgres_messages(const policy::RefreshRequest& request) {
  namespace wire = protocol::postgres;
  const auto& [form, types, arguments, unused_values] = request.wire;
  if (form == "Q") return wire::encode_query(request.text);
  return wire::encode(wire::Parse{{}, request.text, types}) + wire::encode(wire::Bind{{}, {}, arguments}) +
         (form.starts_with('D') ? wire::encode_describe({true, {}}) : std::string()) +
         wire::encode('E', '\0' + form.substr(1)) + std::string(wire::sync);
}

std::string mysql_messages(const policy::RefreshRequest& request) {
  namespace wire = protocol::mysql;
  const auto& [form, types, nulls, values] = request.wire;
  if (form == "Q") return wire::encode_query(request.text, request.account.capabilities);
  // The session's first statement, without a cursor, once.
  std::string execute("\1\0\0\0\0\1\0\0\0", 9);
  if (request.parameter_count > 0) {
    if ((request.account.capabilities & wire::capability::query_attributes) != 0)
      wire::put_length(execute, request.parameter_count);
    execute.append(nulls).append("\1").append(types).append(values);
  }
  return wire::encode(wire::Command::prepare, request.text) + wire::encode(wire::Command::execute, execute);
}

}  // namespace

std::string to_messages(const policy::RefreshRequest& request, Engine engine) {
  return engine == Engine::postgres ? postgres_messages(request) : mysql_messages(request);
}

}  // namespace cistern::session
