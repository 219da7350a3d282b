#include "policy/client_state.hpp"

#include <random>

#include "policy/mysql_transaction.hpp"
#include "policy/postgres_transaction.hpp"

namespace cistern::policy {
namespace {

std::uint64_t random_salt() {
  thread_local std::mt19937_64 generator(
      [](std::random_device device) { return (std::uint64_t{device()} << 32U) | device(); }({}));
  return generator();
}

std::unique_ptr<Transaction> make_transaction(Engine engine) {
  if (engine == Engine::postgres) return std::make_unique<PostgresTransaction>();
  return std::make_unique<MysqlTransaction>();
}

}  // namespace

ClientState::ClientState(WorkerContext& thread, ServerConnection& connection, const cache::Waker& waker,
                         const Identity& identity, sql::Syntax syntax, invalidation::Stamp login_began)
    : worker(thread),
      backend(thread.backend),
      server(connection),
      database(identity.database),
      salt(random_salt()),
      catalog{backend.catalog.watch(database)},
      tracker(backend, thread.now, identity, syntax, login_began),
      privileges(login_began, backend.versions.now(), salt),
      transaction(make_transaction(backend.engine)),
      commits(backend, database),
      attempt(backend.waiters, identity.cancel_key, waker, thread.now) {}

void ClientState::renew_meter(const Planned& planned) const {
  planned.meter =
      worker.recorder.meter({planned.plan.digest, backend.name, state().database, state().user}, planned.plan,
                            planned.schema.lock().get(), planned.rule ? planned.rule->name : std::string(), worker.now);
}

Action ClientState::with_server(Action wanted, const Statement* statement, ServerConnection::Host host) {
  return once(server.acquire(statement, host), wanted);
}

Action ClientState::once(ServerConnection::Availability availability, Action wanted) {
  switch (availability) {
    case ServerConnection::Availability::ready: break;
    case ServerConnection::Availability::waiting: attempt.begin_wait(waits::ForConnection{}, {}); return Action::wait;
    case ServerConnection::Availability::refused: finish_attempt(); return Action::refuse;
  }
  commits.move_to(server.id());
  return wanted;
}

}  // namespace cistern::policy
