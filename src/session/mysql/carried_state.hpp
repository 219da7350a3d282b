#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "pool/lease.hpp"
#include "session/mysql/state.hpp"
#include "session/mysql/warnings.hpp"

namespace cistern::session::mysql {

// What a pooled client must find again on its next connection, beside its settings: LAST_INSERT_ID(), FOUND_ROWS(),
// ROW_COUNT(), the warnings and MariaDB's last GTID. The first two are set again, and the others are substituted.
class CarriedState {
 public:
  // What a statement needs that asks about those before it.
  enum class Need : std::uint8_t { nothing, replay, substitution, lost };

  CarriedState(SessionState& state, pool::PoolLease& lease) : state_(state), lease_(lease) {}

  // After a login or a reset.
  void clear();
  // Asks the connection for something that it still holds, and leaves it as the next client must find it. Returns
  // false when there is nothing left.
  bool save();
  void connection_left();
  [[nodiscard]] bool is_saved() const {
    return values_.last_id_place == LastIdPlace::saved && !state_.diagnostics.server_has_warnings &&
           !values_.must_clear_warnings;
  }

  // Before a statement. Returns true if it must wait for a value to be read or set.
  bool prepare_for(const analysis::Effects& effects);
  // It sets the session's substitution, if it needs one.
  Need diagnose(const Statement& statement);
  void replayed() { values_.is_replayed = true; }
  std::uint64_t found_rows_to_replay();
  [[nodiscard]] const SavedWarnings& warnings() const { return values_.warnings; }
  void warnings_shown() { values_.row_count = -1; }

  void will_write() { values_.has_written = true; }
  void saw_insert_id() { values_.last_id_place = std::max(values_.last_id_place, LastIdPlace::maybe_changed); }
  void saw_gtid(std::string_view gtid);
  void hit_served();
  void command_finished(bool succeeded);

 private:
  enum class LastIdPlace : std::uint8_t {
    saved,          // The connection's own is zero.
    maybe_changed,  // The connection has a newer one, or zero. It may also have a newer GTID.
    restored,       // The connection's is the client's.
  };

  struct Values {
    std::uint64_t last_id = 0;
    LastIdPlace last_id_place = LastIdPlace::saved;
    SavedWarnings warnings;
    std::uint16_t warning_count = 0;              // Of the last statement that had any.
    bool must_clear_warnings = false;             // They have been saved, and the connection still has them.
    bool opens_table = false;                     // The statement at hand does, if there are saved warnings.
    std::optional<std::uint64_t> found_rows = 0;  // Absent if only the server knows.
    std::int64_t row_count = 0;
    std::string last_gtid;
    bool has_written = false;  // On this connection.
    bool is_replayed = false;
    std::optional<std::uint64_t> internal_queries_before;  // Any later one has replaced ROW_COUNT().
  };

  void save_warnings();
  void save_last_id();
  bool restore_last_id(const analysis::Effects& effects);
  [[nodiscard]] OwnValues values_missing_for(const analysis::Effects& effects) const;
  void statement_finished(bool succeeded);

  SessionState& state_;
  pool::PoolLease& lease_;
  Values values_;
};

}  // namespace cistern::session::mysql
