#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "pool/lease.hpp"
#include "session/mysql/state.hpp"

namespace cistern::session::mysql {

// What a pooled client must find again on its next connection, beside its settings: LAST_INSERT_ID(), the warnings and
// FOUND_ROWS().
class CarriedState {
 public:
  // What a statement needs that asks about the one before.
  enum class Diagnosis : std::uint8_t { intact, needs_replay, lost };

  CarriedState(SessionState& state, pool::PoolLease& lease) : state_(state), lease_(lease) {}

  // After a login or a reset.
  void clear();
  // Asks the connection for something that it still holds. Returns false when there is nothing left.
  bool save();
  void connection_left() { values_.last_id_place = LastIdPlace::saved; }
  [[nodiscard]] bool last_id_is_saved() const { return values_.last_id_place == LastIdPlace::saved; }

  // Returns true if the statement must wait for the id to be set.
  bool restore_last_id(const analysis::Effects& effects);
  [[nodiscard]] Diagnosis diagnose(const analysis::Plan& plan) const;
  void replayed() { values_.is_replayed = true; }
  std::uint64_t found_rows_to_replay();
  // The reply to SHOW WARNINGS, if it was saved and has rows.
  [[nodiscard]] const std::string& warnings() const { return values_.warnings; }

  void saw_insert_id() { values_.last_id_place = std::max(values_.last_id_place, LastIdPlace::maybe_changed); }
  void hit_served();
  void command_finished(bool succeeded);

 private:
  enum class LastIdPlace : std::uint8_t {
    saved,          // The connection's own is zero.
    maybe_changed,  // The connection has a newer one, or zero.
    restored,       // The connection's is the client's.
  };

  struct Values {
    std::uint64_t last_id = 0;
    LastIdPlace last_id_place = LastIdPlace::saved;
    std::string warnings;
    std::optional<std::uint64_t> found_rows = 0;  // Absent if only the server knows.
    bool last_set_row_count = false;
    bool is_replayed = false;
    std::uint64_t internal_queries_before = 0;  // Any later one has replaced ROW_COUNT().
  };

  void save_warnings();
  void save_last_id();
  void statement_finished(bool succeeded);

  SessionState& state_;
  pool::PoolLease& lease_;
  Values values_;
};

}  // namespace cistern::session::mysql
