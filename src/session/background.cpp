#include "session/background.hpp"

#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/packets.hpp"
#include "protocol/postgres/messages.hpp"

namespace cistern::session {
namespace {

std::string postgres_messages(const Recipe& recipe) {
  namespace wire = protocol::postgres;
  const auto& [form, types, arguments, unused] = recipe.wire;
  if (form == "Q") return wire::encode_query(recipe.text);
  return wire::encode(wire::Parse{{}, recipe.text, types}) + wire::encode(wire::Bind{{}, {}, arguments}) +
         (form.starts_with('D') ? wire::encode_describe({true, {}}) : std::string()) +
         wire::encode('E', '\0' + form.substr(1)) + std::string(wire::sync);
}

std::string mysql_messages(const Recipe& recipe) {
  namespace wire = protocol::mysql;
  const auto& [form, types, nulls, values] = recipe.wire;
  if (form == "Q") return wire::encode_query(recipe.text, recipe.account.capabilities);
  // The session's first statement, without a cursor, once.
  std::string execute("\1\0\0\0\0\1\0\0\0", 9);
  if (recipe.parameter_count > 0) {
    if ((recipe.account.capabilities & wire::capability::query_attributes) != 0)
      wire::put_length(execute, recipe.parameter_count);
    execute.append(nulls).append("\1").append(types).append(values);
  }
  return wire::encode(wire::Command::prepare, recipe.text) + wire::encode(wire::Command::execute, execute);
}

}  // namespace

std::string to_messages(const Recipe& recipe, Engine engine) {
  return engine == Engine::postgres ? postgres_messages(recipe) : mysql_messages(recipe);
}

}  // namespace cistern::session
