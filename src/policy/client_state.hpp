#pragma once

#include <memory>
#include <string>

#include "policy/attempt.hpp"
#include "policy/commit_tracker.hpp"
#include "policy/privileges.hpp"
#include "policy/request.hpp"
#include "policy/server_connection.hpp"
#include "policy/state_tracker.hpp"
#include "policy/transaction.hpp"
#include "policy/worker_context.hpp"

namespace cistern::policy {

// What the parts of one session's policy share.
struct ClientState {
  // `login_began` precedes the moment at which the server read the account's privileges.
  ClientState(WorkerContext& thread, ServerConnection& connection, const cache::Waker& waker, const Identity& identity,
              sql::Syntax syntax, invalidation::Stamp login_began);

  [[nodiscard]] const State& state() const { return *tracker.current(); }
  [[nodiscard]] const catalog::Freshness& freshness() const { return catalog.published->freshness(); }
  // Whether a definition that the plan rests on is being changed, or has been since `stamp`.
  [[nodiscard]] bool is_doubtful(const analysis::Plan& plan, invalidation::Stamp stamp) const {
    return !backend.versions.unchanged_since(plan.definitions, stamp);
  }

  const stats::Meter& meter(const Planned& planned) const {
    if (planned.meter.generation != worker.recorder.generation()) renew_meter(planned);
    return planned.meter;
  }
  void renew_meter(const Planned& planned) const;

  // Gives `wanted` once there is a server connection to do that on.
  Action with_server(Action wanted, const Statement* statement = nullptr,
                     ServerConnection::Host host = ServerConnection::Host::primary);
  Action once(ServerConnection::Availability availability, Action wanted);
  // The statement on offer will not be offered again.
  void finish_attempt() {
    if (const auto waited = attempt.finish())
      worker.recorder.latencies().waiting.add(std::chrono::duration_cast<std::chrono::microseconds>(*waited).count());
  }

  WorkerContext& worker;
  Backend& backend;
  ServerConnection& server;
  const std::string database;  // Of the login.
  const std::uint64_t salt;    // In a key, it keeps the entry for this session alone.
  CatalogView catalog;
  StateTracker tracker;
  Privileges privileges;
  const std::unique_ptr<Transaction> transaction;
  CommitTracker commits;
  // The id and the writes of the transaction that the last statement prepared.
  std::optional<std::pair<std::string, invalidation::WriteSet>> prepared_transaction;
  Attempt attempt;
  std::size_t running_statements = 0;    // Sent, unanswered, and using tables.
  BackgroundRead* background = nullptr;  // Null for a session with a client.
};

}  // namespace cistern::policy
