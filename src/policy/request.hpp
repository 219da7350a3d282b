// What a protocol asks of the policy, and what it is told.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "policy/fill.hpp"
#include "policy/statement.hpp"
#include "policy/wire_form.hpp"

namespace cistern::policy {

// One execution of a statement.
struct Request {
  WireForm<std::string_view> wire;
  std::span<const sql::Parameter> parameters;
  sql::Reason refusal = sql::Reason::none;  // The protocol's own reason to relay.
  bool pipelined = false;                   // The server has yet to answer something sent before.
  bool shares_transaction = false;          // With other statements of its batch.
};

// A request at the moment at which the policy considers it.
struct Offer {
  Statement& statement;
  const Request& request;
  cache::SnapshotTime now;

  [[nodiscard]] const Planned& planned() const { return *statement.planned; }
  [[nodiscard]] const sql::Plan& plan() const { return statement.planned->plan; }
  [[nodiscard]] sql::Values values() const { return {statement.text, statement.scan.literals, request.parameters}; }
};

// A relayed statement, until the server has answered it.
struct InFlightStatement {
  std::shared_ptr<const Planned> planned;
  std::unique_ptr<Fill> fill;  // Null unless the reply is to be stored.
  sql::Reason reason = sql::Reason::none;
  cache::Instant sent;
  std::uint64_t key = 0;  // A hash that tells reads with different values apart.
  invalidation::Stamp planned_at{};
  // The protocol counts these.
  stats::Traffic traffic{.calls = 1};
  std::uint64_t affected = 0;
};

enum class Action : std::uint8_t {
  hit,       // Send the entry.
  relay,     // Send the statement.
  wait,      // Until woken, or until the deadline.
  drain,     // Have the server answer what it was sent.
  probe,     // Send `start_probe()`, and give its row to `probed`.
  catch_up,  // Make the server's transaction count as having read, as it would have without the hits.
  cancel,    // The client cancelled it while it waited: fail the statement as the server would.
  refuse,    // It can have no server connection: fail the statement with `ServerConnection::take_refusal`.
};

struct Decision {
  Action action = Action::relay;
  const cache::Entry* entry = nullptr;  // Valid until the next decision on this thread.
  InFlightStatement relayed;
};

}  // namespace cistern::policy
