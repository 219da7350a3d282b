// Keeps clients from waiting when an entry expires, or when the database is down.
#pragma once

#include <optional>

#include "policy/client_state.hpp"
#include "policy/lookup_result.hpp"

namespace cistern::policy {

class StaleEntries {
 public:
  explicit StaleEntries(ClientState& client) : client_(client) {}

  // For a rule with `refresh`. Call at each hit; it acts at an entry's first, so a key that nobody reads is let go.
  void schedule_refresh(const Offer& offer, const cache::Entry& entry);

  // For `stale_while_revalidate`.
  [[nodiscard]] bool may_revalidate(const cache::Entry& entry, const Planned& planned) const;
  // Returns false if this client has to run the query itself.
  bool revalidate_in_background(const Offer& offer, const cache::Entry& entry);

  // For `stale_if_error`.
  [[nodiscard]] bool may_serve_in_outage(const cache::Entry& entry, const Planned& planned) const;
  // Whether the server is down. To find out, it may begin to connect.
  bool is_outage();
  // Runs the query in a session of its own, so that the client's survives if the server dies in the middle of it.
  // Nothing if this client has to run it.
  std::optional<LookupResult> read_in_background(const Offer& offer, const cache::Entry& entry);

 private:
  [[nodiscard]] bool can_delegate() const { return client_.background == nullptr && client_.server.is_portable(); }
  [[nodiscard]] std::optional<RefreshRequest> request_for(const Offer& offer, std::chrono::milliseconds max_age) const;

  ClientState& client_;
};

}  // namespace cistern::policy
