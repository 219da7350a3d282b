#include "session/postgres/relayed_login.hpp"

#include "pool/postgres/settings.hpp"
#include "session/lent_identity.hpp"
#include "session/postgres/startup.hpp"

namespace cistern::session::postgres {

RelayedLogin::RelayedLogin(SessionState& state, DedicatedServer& server, const wire::Startup& startup)
    : state_(state),
      context_(state.context),
      server_(server),
      identity_{.user = std::string(startup.user),
                .database = std::string(startup.database),
                .has_custom_settings = std::ranges::any_of(startup.parameters, gives_custom_setting)},
      authentication_(context_.transport, identity_.user),
      began_(context_.worker.backend.versions.now()) {
  for (const auto& [name, value] : startup.parameters) add_to_login(identity_, name, value);
}

Step RelayedLogin::step_client(std::string_view input) {
  const auto answer = read_login_answer(context_, server_, input, authentication_.awaits_client());
  if (const Step* const step = std::get_if<Step>(&answer)) return *step;
  const auto& message = std::get<wire::Message>(answer);
  carry_out(authentication_.client_answered(message.body()));
  return {message.size};
}

std::optional<std::size_t> RelayedLogin::step_server(std::string_view input) {
  const std::optional<wire::Message> message = wire::peek(input);
  if (!message) return 0;
  if (message->size < wire::header_size || message->size > max_read_reply) {
    context_.fail(Fault::server_lost, "the database does not speak PostgreSQL's protocol");
    return 0;
  }
  if (!message->complete()) return 0;
  on_message(*message);
  context_.note_relayed(message->type == 'E');
  return message->size;
}

void RelayedLogin::on_message(const wire::Message& message) {
  const std::string_view body = message.body();
  if (message.type == 'R') return carry_out(authentication_.server_asked(body));
  if (message.type == 'E' && wire::error_field(body, 'C') == "28000" && context_.transport.withholds_certificate())
    return carry_out({.refusal = Refusal{"28000", 0, with_certificate_hint(wire::error_field(body, 'M'))}});
  context_.to_client.append(message.bytes);
  protocol::Reader reader(body);
  if (message.type == 'S') {
    state_.note_parameter(body);
    const std::string_view name = reader.c_string();
    add_to_login(identity_, name, reader.c_string());
  } else if (message.type == 'K') {
    identity_.cancel_key = body;
    server_.set_id(reader.big_endian(4));
  } else if (message.type == 'Z') {
    identity_.login_ran_code = pool::postgres::has_login_triggers(state_.reports.value("server_version")) &&
                               context_.logins_run_code(identity_.database).value_or(true);
    state_.reports.note_login();
    context_.start_policy(server_, identity_, state_.syntax, began_);
    finish();
  }
}

void RelayedLogin::carry_out(const AuthenticationRelay::Output& output) {
  if (output.refusal) {
    context_.end_with(*output.refusal);
    return;
  }
  context_.to_client.append(output.to_client);
  context_.send(output.to_server);
}

}  // namespace cistern::session::postgres
