// A client's use of Cistern's own server connections, the same for both protocols.
//
// A line is borrowed when something must be sent, and given back when the server is idle outside a transaction. Before
// that, settings that may have changed are read from it, so that another line can be given the same.
#pragma once

#include <optional>
#include <set>

#include "session/desk.hpp"
#include "session/transport.hpp"

namespace cistern::session {

class Loan {
 public:
  enum class Outcome : std::uint8_t { ready, waiting, refused };
  // Sends what a statement needs on the line first. Returns false if it must be offered again when that is answered.
  using SetUp = std::function<bool(const Statement&)>;

  Loan(Desk& desk, Transport& transport, Want want, SetUp set_up);

  // `statement` is null for a message that runs none.
  Outcome obtain(const Statement* statement, bool replica_will_do = false);
  Refusal take_refusal() { return *std::exchange(refusal_, {}); }
  void forget_refusal() { refusal_.reset(); }
  // For `SetUp`.
  void refuse_statement(Refusal refusal) { refusal_ = std::move(refusal); }
  void lend(Line& line);
  void refuse(Refusal refusal);
  void interrupt();
  void interrupted() { interrupting_ = false; }

  void sent(const sql::Plan& plan);
  void answered(const sql::Plan& plan, bool succeeded);
  // The last statement left something on the line that the next may ask for. `needed`: it surely will.
  void linger(bool needed = false);
  void settings_changed() { unexported_ = true; }
  void pin(sql::Tie reason);
  // As after a login, but for these settings.
  void start_over(std::shared_ptr<const Settings> settings);

  // While the server is idle outside a transaction.
  [[nodiscard]] bool keeps_line();
  [[nodiscard]] bool must_export() const { return unexported_; }
  [[nodiscard]] const std::set<std::string>& names() const { return names_; }
  void exported(std::optional<Settings> settings);
  void give_back();
  // The line broke.
  void lose();
  [[nodiscard]] bool can_lose() const { return !is_pinned() && !unexported_; }

  [[nodiscard]] Transport& transport() const { return transport_; }
  [[nodiscard]] bool is_borrowing() const { return borrowing_; }
  [[nodiscard]] Line* line() const { return line_; }
  // Whether this client's last statement was also the line's.
  [[nodiscard]] bool unbroken() const { return unbroken_; }
  // Returns true if the line's sequences hold values that are not this client's latest.
  bool claim_sequences();
  [[nodiscard]] const Want& want() const { return want_; }
  [[nodiscard]] sql::Tie pinned() const { return pinned_; }
  [[nodiscard]] bool is_pinned() const { return pinned_ != sql::Tie::none; }
  // As the console shows it.
  [[nodiscard]] std::string_view pin_name() const;

 private:
  void note_names(const sql::Plan& plan);

  Desk& desk_;
  Transport& transport_;
  Want want_;
  SetUp set_up_;
  Line* line_ = nullptr;
  std::optional<Refusal> refusal_;
  bool borrowing_ = false;
  bool interrupting_ = false;
  bool unbroken_ = true;
  bool unexported_ = false;
  bool linger_needed_ = false;
  bool wrote_ = false;  // In this loan.
  sql::Tie pinned_ = sql::Tie::none;
  std::set<std::string> names_;
  std::uint64_t sequence_turn_ = 0;
  cache::Instant linger_until_;
  cache::Instant last_write_;
};

}  // namespace cistern::session
