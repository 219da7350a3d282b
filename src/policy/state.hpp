// The connection state that results depend on.
//
// Cistern does not interpret SET. A statement that may change the state makes it unknown, and the next statement that
// needs it has it read back from the server. So only what the server accepted counts, however it was spelled.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "invalidation/versions.hpp"
#include "policy/probe.hpp"
#include "sql/plan.hpp"

namespace cistern::policy {

// Part of a SHA-256, since users choose their settings and must not be able to choose another user's fingerprint.
using Fingerprint = std::array<char, 16>;

// Immutable, so that statements can keep the state that they were planned or prepared in.
struct State {
  bool known = false;  // When false, only the fields down to `scope` hold.
  std::string user;
  std::string database;  // As last seen.
  sql::Syntax syntax;
  std::vector<std::string> temporary_tables;
  std::string scope;  // All that a plan and its rule depend on.

  std::vector<std::string> search_path;
  sql::Isolation isolation = sql::Isolation::serializable;
  bool cacheable = false;
  std::chrono::milliseconds statement_timeout{};
  Fingerprint fingerprint{};
  std::uint64_t server = 0;  // As `Schema::server_identity`.
  std::uint64_t meaning = 0;
  std::string meaning_text;  // MySQL: what `meaning` is the hash of.
  std::vector<std::pair<std::string, std::string>> settings;

  [[nodiscard]] const std::string* setting(std::string_view name) const;
};

struct Identity {
  Flavour flavour = Flavour::postgres;
  std::string user;
  std::string database;
  std::string wire;                 // Whatever else makes this client's replies differ from another's.
  std::string cancel_key;           // What a client must know to cancel this session's statement.
  bool reset_undoes_login = false;  // As RESET ALL does with what a login trigger has set.
};

class StateTracker {
 public:
  StateTracker(const std::string& backend, const Identity& identity, sql::Syntax reported);

  [[nodiscard]] const std::shared_ptr<const State>& current() const { return current_; }
  // False once the session may have temporary objects that Cistern cannot see.
  [[nodiscard]] bool knowable() const { return knowable_; }
  // False when backslashes and bytes beyond ASCII may not mean what `current()->syntax` says.
  [[nodiscard]] bool syntax_is_certain() const { return current_->known || syntax_is_reported_; }
  [[nodiscard]] invalidation::Stamp read_at() const { return read_at_; }
  [[nodiscard]] std::chrono::milliseconds idle_timeout() const { return idle_timeout_; }

  void sent(const sql::Effects& effects);
  // The server is ready for more. `drained`: it has nothing left to answer.
  void ready(bool transaction_ended, bool drained);
  // The server said how it now splits text.
  void report(sql::Syntax syntax);
  void forget();

  [[nodiscard]] bool can_probe() const { return failed_probes_ < max_failed_probes; }
  // Includes `settings` in the probes to come. False if they cannot be asked for.
  bool want(std::span<const std::string> settings);
  [[nodiscard]] std::string probe_query() const;
  // `row` is empty if the probe failed.
  void probed(std::span<const std::string> row, invalidation::Stamp sent_at, bool in_transaction);

 private:
  static constexpr int max_failed_probes = 3;

  void add_temporary_tables(std::span<const std::string> names);
  void publish(State state);

  Flavour flavour_;
  std::string identity_;
  sql::Syntax reported_;
  std::shared_ptr<const State> current_;
  std::vector<std::string> wanted_;
  invalidation::Stamp read_at_{};
  std::chrono::milliseconds idle_timeout_{};
  int failed_probes_ = 0;
  bool knowable_ = true;
  bool syntax_is_reported_;
  bool as_after_reset_;
  bool may_be_undone_ = false;  // PostgreSQL undoes a SET with its transaction, and SET LOCAL in any case.
};

}  // namespace cistern::policy
