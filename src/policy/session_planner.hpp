#pragma once

#include <map>
#include <optional>
#include <string>

#include "policy/client_state.hpp"

namespace cistern::policy {

// For a database's first load. A connection or a prepared statement that went ahead without it would never share an
// entry.
inline constexpr std::chrono::seconds first_catalog_wait{5};

// Gives one session's statements their plans, under its state and the newest catalog.
class SessionPlanner {
 public:
  enum class Use : std::uint8_t { run, prepare };

  explicit SessionPlanner(ClientState& client) : client_(client), started_(client.worker.now) {}

  // The result keeps a view of `text`, and is valid until the next one on this thread. Copy it to prepare it.
  [[nodiscard]] Statement& read(std::string_view text) const;
  const analysis::Plan& plan(Statement& statement);
  // Returns true if it has begun to wait for a catalog that could improve the plan.
  bool wait_for_catalog(const analysis::Plan& plan, invalidation::Stamp stamp, Use use);

  // Notes what the server fixes when it prepares the statement now. It must have a plan.
  void record_origin(Statement& statement) const;
  // Once the server has prepared it. It may have waited for a migration's lock, and seen other columns than the plan.
  // Then it gets entries of its own, and the result is false.
  bool confirm_origin(Statement& statement) const;
  // Equal for statements that a server connection would now prepare alike, or zero if that is not known.
  std::uint64_t sharing_key(Statement& statement);

  // These follow SQL's own PREPARE and DEALLOCATE. A statement counts as prepared only once it has succeeded.
  void sent(const analysis::Plan& plan);
  void succeeded(const analysis::Plan& plan);
  void forget_prepared(std::string_view name);

  // MySQL may have read the account's privileges again.
  void privileges_read();

 private:
  void forget_deallocated(const analysis::Effects& effects);
  void follow_catalog();

  ClientState& client_;
  const cache::Instant started_;
  std::optional<std::uint64_t> catalog_generation_;
  std::map<std::string, std::string, std::less<>> prepared_;
};

}  // namespace cistern::policy
