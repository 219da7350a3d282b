// The statements that Cistern has answered and the server has yet to run. They go ahead of whatever is sent next.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "policy/statement.hpp"

namespace cistern::policy {

// All that a setting statement can change, but for PostgreSQL's custom settings.
struct SessionPosition {
  Place place;
  bool autocommit = true;

  [[nodiscard]] bool is_same(const SessionPosition& other) const {
    return autocommit == other.autocommit && place.best() != Fingerprint() && place.best() == other.place.best();
  }
};

// Gives the messages that run a statement, when they are about to be sent. The server answers them as one batch.
using Messages = std::function<std::string()>;
inline Messages just(std::string bytes) {
  return [bytes = std::move(bytes)] { return bytes; };
}

struct Deferred {
  enum class Kind : std::uint8_t {
    setting,      // It only changes the position.
    assignment,   // It only gives placeholders new values.
    lasting,      // Any other whose effect outlives a rollback.
    committable,  // PostgreSQL: its effect outlives a commit.
    transient,    // Its effect ends with the transaction.
    failure,      // PostgreSQL: it fails on purpose, as the client has heard that a statement did.
  };

  Kind kind = Kind::lasting;
  Messages messages;
  std::shared_ptr<const Planned> planned;  // Null if it is Cistern's own.
  cache::Instant at;
  SessionPosition before;  // Of a setting.
  std::string replaces;    // Of an assignment.
};

class DeferredStatements {
 public:
  static constexpr std::size_t max_statements = 64;
  static constexpr std::size_t max_statement_size = std::size_t{16} << 10U;
  // It bounds how late now() can be, and keeps the server's timeouts working.
  static constexpr std::chrono::seconds max_delay{1};

  [[nodiscard]] bool empty() const { return queue_.empty(); }
  [[nodiscard]] bool has_room() const { return queue_.size() < max_statements; }
  // Whether the session's transaction is open, and the server has not seen it begin.
  [[nodiscard]] bool has_transaction() const { return begin_.has_value(); }
  [[nodiscard]] bool has_settings() const { return queue_.size() > (begin_ ? 1 : 0); }
  [[nodiscard]] bool is_overdue(cache::Instant now) const { return !empty() && now - queue_.front().at >= max_delay; }
  [[nodiscard]] bool has_overdue_transaction(cache::Instant now) const {
    return begin_ && now - queue_[*begin_].at >= max_delay;
  }
  [[nodiscard]] sql::Access access() const {
    return begin_ && queue_[*begin_].planned ? queue_[*begin_].planned->plan.session.access : sql::Access::unspecified;
  }

  // Each drops what the new statement makes needless.
  void add_setting(Deferred setting, const SessionPosition& after);
  void add_assignment(Deferred assignment);
  void add(Deferred statement) { queue_.push_back(std::move(statement)); }
  // It replaces a deferred BEGIN.
  void begin(Deferred statement);
  // Nothing is left of a transaction that left nothing behind. Otherwise `statement` ends it.
  void end(Deferred statement, bool commits, Engine engine);
  std::vector<Deferred> take() {
    begin_.reset();
    return std::exchange(queue_, {});
  }

  std::size_t unanswered = 0;  // Of those that have been sent.

 private:
  std::vector<Deferred> queue_;
  std::optional<std::size_t> begin_;
};

}  // namespace cistern::policy
