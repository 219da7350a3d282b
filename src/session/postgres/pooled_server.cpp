#include "session/postgres/pooled_server.hpp"

#include <algorithm>

#include "pool/postgres/held_objects.hpp"
#include "pool/postgres/settings.hpp"
#include "protocol/crypto.hpp"
#include "protocol/hash.hpp"
#include "protocol/postgres/answers.hpp"
#include "session/checked_login.hpp"
#include "session/postgres/checked_login.hpp"
#include "session/postgres/startup.hpp"
#include "sql/lexer.hpp"

namespace cistern::session::postgres {
namespace {

std::string name_on_server(std::uint32_t id) { return "cistern: " + std::to_string(id); }

}  // namespace

PooledServer::PooledServer(SessionState& state, pool::Logins& logins)
    : Server(state), PoolLease(state.context.worker, state.context.transport, logins, state.context.waker) {
  state.context.lease = this;
}

void PooledServer::accept_client(const pool::LoginResult& login, const std::string& application) {
  SessionContext& context = state_.context;
  const auto usual_name = login.parameters.find("application_name");
  if (request().settings && usual_name != login.parameters.end()) name_.logged_in(application, usual_name->second);
  context.to_client.append(wire::authentication_ok);
  for (const auto& [name, value] : login.parameters) {
    const std::string status = wire::encode_parameter_status(name, name == "application_name" ? application : value);
    state_.note_parameter(std::string_view(status).substr(wire::header_size));
    context.to_client.append(status);
  }
  context.to_client.append(wire::encode('K', cancel_key()));
  const policy::Account& account = request().account_state->account;
  policy::Identity identity{.user = account.user,
                            .database = account.database,
                            .cancel_key = cancel_key(),
                            .login_ran_code = login.reset_loss != pool::ResetLoss::nothing,
                            .has_custom_settings = std::ranges::any_of(account.parameters, gives_custom_setting)};
  for (const auto& [name, value] : account.parameters) add_to_login(identity, name, value);
  // A background session starts with its client's settings.
  if (context.background && request().settings) {
    identity.login += "background";
    identity.login_ran_code = true;
  }
  state_.reports.note_login();
  context.start_policy(*this, identity, state_.syntax, context.worker.backend.versions.now());
  connection_left();
  state_.write_ready();
}

std::unique_ptr<Login> PooledServer::start_login(const wire::Startup& startup, std::string_view packet) {
  if (std::ranges::any_of(startup.parameters, [](const auto& parameter) { return parameter.first == "replication"; })) {
    state_.context.reject("a replication connection cannot be pooled; connect to the database itself");
    return nullptr;
  }
  const auto user = await_user(state_.context, *this, std::string(startup.user));
  if (!user) return nullptr;
  state_.context.to_client.append(wire::negotiate_version(packet));
  return std::make_unique<CheckedLogin>(state_.context, *this, startup, user->get());
}

std::unique_ptr<Login> PooledServer::start_cancel(const wire::Startup& startup, std::string_view /*packet*/) {
  logins().client_keys.interrupt(startup.cancel_key, nullptr, pool::ClientKeys::Interrupt::cancel);
  return nullptr;
}

std::unique_ptr<Login> PooledServer::start_background_login() {
  return std::make_unique<BackgroundLogin>(state_.context, *this,
                                           [this](const pool::LoginResult& login) { accept_client(login, {}); });
}

void PooledServer::send_parse(const wire::Message& message, std::string_view name, const PreparedPtr& prepared) {
  if (parse_under_own_name(name, prepared)) return;
  pipeline_.expect(Kind::parse).defines = true;
  pipeline_.forward(message);
}

void PooledServer::send_for_statement(const wire::Message& message, std::string_view name,
                                      const PreparedPtr& prepared) {
  if (!prepared || !prepared->pooled) {
    pipeline_.forward(message);
    return;
  }
  const Prepared::Pooled& pooled = *prepared->pooled;
  const std::uint64_t sharing_key = state_.policy().planner().sharing_key(prepared->statement);
  const bool is_shared = sharing_key != 0 && protocol::hash(prepared->types, sharing_key) == pooled.shared_key;
  const std::uint64_t key = is_shared ? pooled.shared_key : pooled.own_key;
  const pool::PooledConnection::Prepared* const found = connection().find(key, pooled.shared_key);
  // An error may yet make the server skip a Parse of an earlier batch.
  const std::uint64_t batch = pipeline_.batch.number;
  const bool is_there = found != nullptr && found->pending.value_or(batch) == batch &&
                        (found->columns == prepared->columns->expected || !prepared->may_change_columns());
  const std::string new_name = is_there ? name_on_server(found->id) : place(prepared, key, Disposition::errors_only);

  std::string head(1, message.type);
  protocol::put_big_endian(head, message.size - 1 + new_name.size() - name.size(), 4);
  SessionContext& context = state_.context;
  context.send(head.append(message.body().begin(), name.begin()).append(new_name));
  context.send({name.end(), message.bytes.end()});
  context.client_rest = {message.size - message.bytes.size(), true};
}

void PooledServer::keep_statement(Prepared& prepared) {
  const std::uint64_t sharing_key = state_.policy().planner().sharing_key(prepared.statement);
  prepared.pooled = {.shared_key = sharing_key == 0 ? 0 : protocol::hash(prepared.types, sharing_key),
                     .own_key = protocol::Reader(protocol::random_bytes(8)).big_endian(8)};
}

std::string PooledServer::prepare_deferred(std::string_view name, Prepared& prepared, std::string& messages) {
  if (!prepared.pooled) return std::string(name);
  pool::PooledConnection& server = connection();
  const std::uint64_t key = prepared.pooled->shared_key != 0 ? prepared.pooled->shared_key : prepared.pooled->own_key;
  if (const auto* const found = server.find(key, key)) return name_on_server(found->id);
  if (const auto old = server.evict_for(key)) messages += wire::encode_close({false, name_on_server(*old)});
  const auto id = static_cast<std::uint32_t>(++server.clock);
  server.statements[key] = {id, server.clock};
  messages += wire::encode(wire::Parse{name_on_server(id), prepared.statement.text, prepared.parameter_types()});
  return name_on_server(id);
}

void PooledServer::placed(std::uint64_t key, const Columns* columns) {
  const bool is_newest = std::ranges::count(pipeline_.pending, key, &PendingReply::places) == 1;
  auto& statements = connection().statements;
  const auto found = statements.find(key);
  if (!is_newest || found == statements.end()) return;
  if (columns != nullptr) {
    found->second.pending.reset();
    found->second.columns = columns->found;
  } else {
    statements.erase(found);
  }
}

void PooledServer::sent(const analysis::Plan& plan, std::span<const analysis::Parameter> parameters) {
  PoolLease::sent(plan, parameters);
  sequences_.sent(plan);
  name_.sent(plan.effects);
}

void PooledServer::answered(const analysis::Plan& plan, policy::Verdict verdict, std::uint32_t results) {
  PoolLease::answered(plan, verdict, results);
  if (verdict != policy::Verdict::not_run) sequences_.ran(plan.effects);
  if (verdict != policy::Verdict::succeeded) name_.undone();
}

void PooledServer::ran_new_code() {
  PoolLease::ran_new_code();
  sequences_.any_may_have_moved();
}

void PooledServer::send_deferred(const policy::Deferred& statement) {
  Server::send_deferred(statement);
  if (statement.planned && name_.deferred_sent(statement.planned->plan.effects)) ++deferred().unanswered;
}

PooledServer::Availability PooledServer::set_up(const Statement& statement) {
  sequences_.forget_substitute();
  const analysis::Plan& plan = statement.planned->plan;
  const analysis::Effects& effects = plan.effects;
  if (pipeline_.status == 'E') {
    name_.undone();
    if (effects.may_roll_back) prepare_to_deallocate(effects);
    return Availability::ready;
  }
  name_.restore();
  if (!sequences_.set_up(statement)) return Availability::waiting;
  if (effects.leaves_plans) {
    const policy::State& state = state_.policy().state();
    const bool is_known = state.known && !effects.mixes_plans && !plan.lacks_usage;
    if (connection().routine_plans.use(protocol::hash(cancel_key(), state_.policy().routine_plans().discards()),
                                       is_known ? std::optional(state.meaning) : std::nullopt))
      pipeline_.run({.text = "DISCARD PLANS"});
  }
  prepare_to_deallocate(effects);
  return Availability::ready;
}

// DEALLOCATE needs something of that name to drop. An empty statement can be prepared even in a failed transaction.
void PooledServer::prepare_to_deallocate(const analysis::Effects& effects) {
  for (const std::string& name : effects.deallocates) {
    const PreparedPtr prepared = name.empty() ? nullptr : state_.statements.find(name, pipeline_.batch.number).prepared;
    if (!prepared || !prepared->pooled) continue;
    pipeline_.inject(wire::encode_close({false, name}), Kind::close, Disposition::errors_only);
    pipeline_.inject(wire::encode(wire::Parse{name}), Kind::parse, Disposition::errors_only);
  }
}

std::optional<PooledServer::SettingsKey> PooledServer::settings_key() const {
  using Value = policy::NamedSettings::Value;
  if (!state_.context.policy || pipeline_.status != 'I') return std::nullopt;
  const policy::StateTracker& tracker = state_.policy().tracker();
  std::optional<std::string> key = policy::graph_key(state_.context.worker.backend.versions, tracker.place().best());
  const std::string_view application = state_.reports.value("application_name");
  // What a login trigger has set is restored in another way.
  if (!key || tracker.login_ran_code() || !sql::is_ascii(application)) return std::nullopt;
  SettingsKey result{std::move(*key)};
  if (!application.empty() || name_.exists()) result.own["application_name"] = protocol::to_hex(application);
  bool is_known = true;
  const bool has_all_names = tracker.named().for_each_set([&](const std::string& name, const Value& value) {
    protocol::put_c_string(result.key, static_cast<char>(value.source) + name);
    if (value.source != Value::Source::statement) return;
    const std::string text = value.text.value_or("");
    is_known = is_known && !text.empty() && sql::is_ascii(text);
    if (is_known) result.own[name] = protocol::to_hex(text.substr(1));
  });
  return has_all_names && is_known ? std::optional(std::move(result)) : std::nullopt;
}

void PooledServer::ask_about_pins() {
  const pool::PinReasons doubts = pins().doubts();
  pins().asked();
  const auto release = [this](const pool::InternalResult& result) {
    pins().release(pool::postgres::read_released(result.row));
    if (pool::postgres::has_temporary_schema(result.row)) connection().reusable = false;
  };
  pipeline_.run(pool::InternalQuery::asking(pool::postgres::held_objects_query(doubts), release));
}

bool PooledServer::save_session_state() {
  if (sequences_.save()) return true;
  if (!changed_settings().are_unsaved()) return false;
  std::set<std::string> names = changed_settings().names();
  // Some were named by a parameter.
  const policy::CreatedSettings& created = state_.policy().tracker().created();
  names.insert(created.names().begin(), created.names().end());
  const auto keep = [this, has_unnamed = created.has_unnamed()](const pool::InternalResult& result) {
    std::optional<pool::Settings> settings = pool::postgres::read_export(result.row);
    if (settings && has_unnamed) pool::postgres::mark_unnamed(*settings, cancel_key());
    if (settings) name_.check(*settings);
    settings_saved(std::move(settings));
  };
  pipeline_.run(pool::InternalQuery::asking(pool::postgres::export_query(names), keep));
  pipeline_.drain();
  return true;
}

bool PooledServer::parse_under_own_name(std::string_view name, const PreparedPtr& prepared) {
  if (prepared->parse.empty() || !state_.statements.has_room(*prepared)) {
    pin(pool::PinReason::statement_overflow);
    return false;
  }
  if (name.empty()) return false;
  if (const PreparedPtr taken = state_.statements.find(name, pipeline_.batch.number).prepared) {
    // So that the server refuses the client's Parse, as it would on a connection of the client's own.
    if (taken->pooled) pipeline_.inject(wire::encode(wire::Parse{name}), Kind::parse, Disposition::errors_only);
    connection().reusable = false;
    return false;
  }
  keep_statement(*prepared);
  prepared->columns = std::make_unique<Columns>(Columns{std::string(prepared->types)});
  const auto [shared_key, own_key] = prepared->pooled.value_or(Prepared::Pooled());
  place(prepared, shared_key == 0 ? own_key : shared_key, Disposition::relay);
  return true;
}

std::string PooledServer::place(const PreparedPtr& prepared, std::uint64_t key, Disposition disposition) {
  pool::PooledConnection& server = connection();
  if (const auto old = server.evict_for(key))
    pipeline_.inject(wire::encode_close({false, name_on_server(*old)}), Kind::close, Disposition::errors_only);
  const auto id = static_cast<std::uint32_t>(++server.clock);
  server.statements[key] = {id, server.clock, pipeline_.batch.number};
  std::string name = name_on_server(id);
  const std::string parse = wire::encode(wire::Parse{name, prepared->statement.text, prepared->parameter_types()});
  pipeline_.inject(parse, Kind::parse, disposition).defines = disposition == Disposition::relay;
  check_columns(name, prepared).places = key;
  return name;
}

}  // namespace cistern::session::postgres
