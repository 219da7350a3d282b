#include "session/postgres/pooled_server.hpp"

#include <algorithm>

#include "pool/postgres/settings.hpp"
#include "protocol/crypto.hpp"
#include "protocol/hash.hpp"
#include "protocol/postgres/answers.hpp"
#include "session/checked_login.hpp"
#include "session/postgres/checked_login.hpp"

namespace cistern::session::postgres {
namespace {

std::string name_on_server(std::uint32_t id) { return "cistern: " + std::to_string(id); }

// Of the names and types in a RowDescription.
std::uint64_t hash_columns(std::string_view body) {
  protocol::Reader reader(body);
  std::uint64_t hash = 0;
  for (std::uint64_t left = reader.big_endian(2); left > 0 && reader.ok(); --left) {
    hash = protocol::hash(reader.c_string(), hash);
    reader.bytes(6);
    hash = protocol::hash(reader.bytes(10), hash);
    reader.bytes(2);
  }
  return hash;
}

bool tables_have_changed(const sql::Plan& plan, const Prepared::Pooled& pooled) {
  return plan.columns_hash != pooled.columns && plan.bypass != sql::Reason::catalog_unavailable;
}

}  // namespace

PooledServer::PooledServer(SessionState& state, pool::Logins& logins)
    : PoolLease(state.context.worker, state.context.transport, logins, state.context.waker),
      state_(state),
      pipeline_(state.pipeline) {
  state.context.lease = this;
}

void PooledServer::accept_client(const pool::LoginResult& login, const std::string& application) {
  SessionContext& context = state_.context;
  context.to_client.append(wire::authentication_ok);
  for (const auto& [name, value] : login.parameters) {
    const std::string status = wire::encode_parameter_status(name, name == "application_name" ? application : value);
    state_.note_parameter(std::string_view(status).substr(wire::header_size));
    context.to_client.append(status);
  }
  context.to_client.append(wire::encode('K', cancel_key()));
  const policy::Account& account = request().account_state->account;
  const policy::Identity identity{.user = account.user,
                                  .database = account.database,
                                  .cancel_key = cancel_key(),
                                  .reset_undoes_login = login.reset_loss != pool::ResetLoss::nothing};
  context.start_policy(*this, identity, state_.syntax, {});
  connection_left();
  state_.write_ready();
}

std::unique_ptr<Login> PooledServer::start_login(const wire::Startup& startup, std::string_view packet) {
  if (std::ranges::any_of(startup.parameters, [](const auto& parameter) { return parameter.first == "replication"; })) {
    state_.context.reject("a replication connection cannot be pooled; connect to the database itself");
    return nullptr;
  }
  state_.context.to_client.append(wire::negotiate_version(packet));
  return std::make_unique<CheckedLogin>(state_.context, *this, startup);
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
  const bool is_there = found != nullptr && found->pending.value_or(batch) == batch;
  const std::string new_name = is_there ? name_on_server(found->id) : place(prepared, key, Disposition::errors_only);

  std::string head(1, message.type);
  protocol::put_big_endian(head, message.size - 1 + new_name.size() - name.size(), 4);
  SessionContext& context = state_.context;
  context.send(head.append(message.body().begin(), name.begin()).append(new_name));
  context.send({name.end(), message.bytes.end()});
  context.client_rest = {message.size - message.bytes.size(), true};
}

// The client has decided how to read the result, so a statement that is prepared again must give the same columns.
bool PooledServer::doubts_columns(Prepared& prepared) {
  if (!prepared.pooled || !prepared.pooled->result || pipeline_.status == 'E') return false;
  const sql::Plan& plan = state_.policy().planner().plan(prepared.statement);
  return tables_have_changed(plan, *prepared.pooled) || prepared.pooled->result_changed;
}

void PooledServer::check_columns(const PreparedPtr& prepared) {
  Prepared::Pooled& pooled = *prepared->pooled;
  const sql::Plan& plan = prepared->statement.planned->plan;
  if (!tables_have_changed(plan, pooled)) {
    pipeline_.inject(wire::encode(wire::Parse{own_name, own_name}), Kind::parse, Disposition::as_result_changed);
    return;
  }
  pooled.columns = plan.columns_hash;
  describe(place(prepared, pooled.own_key, Disposition::errors_only), prepared);
}

void PooledServer::described(Prepared& prepared, const wire::Message& message) {
  Prepared::Pooled& pooled = *prepared.pooled;
  if (message.type == 't' && !pooled.result && message.body().size() >= 2) pooled.types = message.body().substr(2);
  if (message.type != 'T' && message.type != 'n') return;
  const std::uint64_t result = hash_columns(message.body());
  if (!pooled.result) pooled.result = result;
  pooled.result_changed = pooled.result != result;
}

void PooledServer::placed(std::uint64_t key, bool succeeded) {
  const bool is_newest = std::ranges::count(pipeline_.pending, key, &PendingReply::places) == 1;
  auto& statements = connection().statements;
  const auto found = statements.find(key);
  if (!is_newest || found == statements.end()) return;
  succeeded ? found->second.pending.reset() : statements.erase(found);
}

bool PooledServer::set_up(const Statement& statement) {
  if (pipeline_.status == 'E') return true;
  const sql::Plan& plan = statement.planned->plan;
  const sql::Effects& effects = plan.effects;
  const bool uses_sequences =
      effects.reads_last_id || effects.moves_sequence || effects.private_view || !plan.table_writes.empty();
  if (uses_sequences && claim_sequences()) pipeline_.run({.text = "DISCARD SEQUENCES"});
  // DEALLOCATE needs something of that name to drop.
  for (const std::string& name : effects.deallocates) {
    const PreparedPtr prepared = name.empty() ? nullptr : state_.statements.find(name, pipeline_.batch.number).prepared;
    if (!prepared || !prepared->pooled) continue;
    pipeline_.inject(wire::encode_close({false, name}), Kind::close, Disposition::errors_only);
    pipeline_.inject(wire::encode(wire::Parse{name}), Kind::parse, Disposition::errors_only);
  }
  return true;
}

bool PooledServer::save_session_state() {
  if (!changed_settings().are_unsaved()) return false;
  pipeline_.run(pool::InternalQuery::asking(
      pool::postgres::export_query(changed_settings().names()),
      [this](const pool::InternalResult& result) { settings_saved(pool::postgres::read_export(result.row)); }));
  pipeline_.drain();
  return true;
}

bool PooledServer::parse_under_own_name(std::string_view name, const PreparedPtr& prepared) {
  if (prepared->parse.empty() || !state_.statements.has_room(*prepared)) {
    pin(sql::PinReason::prepared_statement);
    return false;
  }
  if (name.empty()) return false;
  if (const PreparedPtr taken = state_.statements.find(name, pipeline_.batch.number).prepared) {
    // So that the server refuses the client's Parse, as it would on a connection of the client's own.
    if (taken->pooled) pipeline_.inject(wire::encode(wire::Parse{name}), Kind::parse, Disposition::errors_only);
    connection().reusable = false;
    return false;
  }
  const std::uint64_t sharing_key = state_.policy().planner().sharing_key(prepared->statement);
  prepared->pooled = std::make_unique<Prepared::Pooled>(
      Prepared::Pooled{.shared_key = sharing_key == 0 ? 0 : protocol::hash(prepared->types, sharing_key),
                       .own_key = protocol::Reader(protocol::random_bytes(8)).big_endian(8),
                       .columns = prepared->statement.planned->plan.columns_hash,
                       .types = std::string(prepared->types)});
  const std::uint64_t key = sharing_key == 0 ? prepared->pooled->own_key : prepared->pooled->shared_key;
  const std::string new_name = place(prepared, key, Disposition::relay);
  pipeline_.pending.back().defines = true;
  describe(new_name, prepared);
  return true;
}

std::string PooledServer::place(const PreparedPtr& prepared, std::uint64_t key, Disposition disposition) {
  pool::PooledConnection& server = connection();
  if (const auto old = server.evict_for(key))
    pipeline_.inject(wire::encode_close({false, name_on_server(*old)}), Kind::close, Disposition::errors_only);
  const auto id = static_cast<std::uint32_t>(++server.clock);
  server.statements[key] = {id, server.clock, pipeline_.batch.number};
  std::string name = name_on_server(id);
  pipeline_
      .inject(wire::encode(wire::Parse{name, prepared->statement.text, prepared->pooled->types}), Kind::parse,
              disposition)
      .places = key;
  return name;
}

void PooledServer::describe(const std::string& name, const PreparedPtr& prepared) {
  pipeline_.inject(wire::encode_describe({false, name}), Kind::describe, Disposition::errors_only).describes = prepared;
}

}  // namespace cistern::session::postgres
