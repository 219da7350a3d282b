// lastval() and currval() for a pooled client.
//
// No statement can give a connection those values without moving the sequence. So they are read from a connection
// before it is given back, and put in place of the calls in the client's later statements.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "pool/lease.hpp"
#include "session/postgres/pipeline.hpp"

namespace cistern::session::postgres {

class CarriedSequences {
 public:
  CarriedSequences(Pipeline& pipeline, pool::PoolLease& lease) : pipeline_(pipeline), lease_(lease) {}

  // Before a statement is sent. Returns false if it must wait for the server's answer.
  bool set_up(const Statement& statement);
  // For that statement. Null if it can run as it is.
  [[nodiscard]] const std::string* substitute() const { return substitute_ ? &*substitute_ : nullptr; }
  void forget_substitute() { substitute_.reset(); }
  void sent(const analysis::Plan& plan);
  void ran(const analysis::Effects& effects);
  void any_may_have_moved();
  void connection_left() {
    moved_.clear();
    are_unsaved_ = false;
  }

  [[nodiscard]] bool are_unsaved() const { return are_unsaved_; }
  // Returns true if it has asked the server for them.
  bool save();

 private:
  [[nodiscard]] bool has_values_of_others() const;
  void claim_connection();
  void forget_values();
  void keep(const pool::InternalResult& result);
  [[nodiscard]] std::optional<std::string> with_values(const Statement& statement) const;
  [[nodiscard]] std::string choice_of_value(const std::vector<std::string>& moved) const;

  Pipeline& pipeline_;
  pool::PoolLease& lease_;
  std::set<std::string> moved_;  // On this connection, as `Effects::sequences` names them.
  std::optional<std::int64_t> last_value_;
  std::map<std::uint32_t, std::int64_t> current_values_;
  std::uint64_t checkout_ = 0;  // The last in which it used sequences.
  bool are_unsaved_ = false;
  bool is_saving_ = false;
  std::optional<std::string> substitute_;
};

}  // namespace cistern::session::postgres
