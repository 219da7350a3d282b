// One logged-in console connection, the same for both protocols.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "admin/database.hpp"
#include "admin/rule_manager.hpp"
#include "admin/words.hpp"
#include "config/secret.hpp"
#include "config/watched.hpp"
#include "protocol/engine.hpp"
#include "tls/context.hpp"

namespace cistern::admin {

struct Account {
  std::string name;
  config::Secret password;
  bool may_write = false;
};

// What all console connections share.
struct ConsoleState {
  CommandRegistry& registry;
  RuleManager& rule_manager;
  std::vector<Account> accounts;
  std::chrono::milliseconds pause_after_refusal{250};
  std::atomic<bool> closing{false};
  const config::Watched<tls::Context>* certificate = nullptr;  // Null if none is given.

  // Null for an unknown name.
  [[nodiscard]] const Account* account(std::string_view name) const;
  // Logs the attempt, and pauses so that passwords cannot be tried quickly.
  void refuse_login(std::string_view user) const;
};

class Console {
 public:
  enum class Transaction : std::uint8_t { none, open, failed };

  // As on PostgreSQL itself, an error on its `wire` spoils the whole transaction.
  Console(ConsoleState& console_state, const Account& account, Engine wire);

  // Each takes at most one statement, and throws `Mistake`.
  Description describe(std::string_view text);
  Result execute(std::string_view text, std::span<const Cell> parameters = {});

  // After any error.
  void spoil();
  void reset();
  [[nodiscard]] Transaction transaction() const { return transaction_; }
  [[nodiscard]] bool autocommit() const { return autocommit_; }

 private:
  // A transaction's changes. Both are null until its first.
  struct Edit {
    Draft base;
    Draft edited;
  };

  Result dispatch(Words words, std::span<const Cell> parameters);
  std::optional<Result> control(Words words);
  bool set_autocommit(Words words);
  Result end_transaction(bool commit);
  Result use_savepoint(Words words);
  Result edit(const std::function<Result(Draft&)>& change);
  Result run_command(const Command& command, std::span<const std::string> arguments);
  void require_writer() const;
  [[nodiscard]] Draft rules() const { return edit_.edited ? edit_.edited : console_state_.rule_manager.current(); }

  ConsoleState& console_state_;
  const Account& account_;
  Engine wire_;
  Database database_;
  Transaction transaction_ = Transaction::none;
  bool autocommit_ = true;
  struct {
    std::string variable;
    bool value = true;
  } saved_autocommit_;
  Edit edit_;
  std::string warning_;  // Of the last statement.
  std::vector<std::pair<std::string, Edit>> savepoints_;
};

}  // namespace cistern::admin
