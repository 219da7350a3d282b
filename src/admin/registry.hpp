// All that the console offers. Each part of it adds its own tables and commands.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>

#include "admin/values.hpp"
#include "rules/rule_set.hpp"

namespace cistern::admin {

// The rules as one statement sees them. It changes them by putting another set in their place.
using Draft = std::shared_ptr<const rules::RuleSet>;

struct Table {
  std::string name;
  std::string help;
  Columns columns;
  std::function<Rows(const Draft&)> fill;
  // Takes all the rows after a write, or throws `Mistake`. Absent for a table that is only read.
  std::function<void(const Rows&, Draft&)> store;
  bool reading_resets = false;
};

struct Command {
  enum class Effect : std::uint8_t {
    reads,
    edits,  // It changes the draft.
    acts,   // At once, and no rollback undoes it.
  };

  std::string syntax;  // As `match_syntax` takes it.
  std::string help;
  Effect effect = Effect::acts;
  std::function<Rows(std::span<const std::string> arguments, Draft&)> run;
  Columns columns;
  // If given, it says what is doubtful about the arguments, or nothing.
  std::function<std::string(std::span<const std::string> arguments)> review;
};

// For a command that gives no rows and leaves the draft alone.
inline decltype(Command::run) action(std::function<void(std::span<const std::string>)> act) {
  return [act = std::move(act)](std::span<const std::string> arguments, Draft&) {
    act(arguments);
    return Rows();
  };
}

struct CommandRegistry {
  // Null if there is none.
  [[nodiscard]] const Table* find_table(std::string_view name) const;

  std::deque<Table> tables;
  std::deque<Command> commands;
  // The same for a change of the rules.
  std::function<std::string(const Draft& before, const Draft& after)> review_rules;
  std::vector<std::pair<std::string, std::string>> variables;  // For SHOW VARIABLES, beside those that drivers ask for.
  std::mutex writing;                                          // Held for a statement that changes something.
};

// Makes a column of each word: `name`, or `name:i`, `name:r` or `name:b` for an integer, a real or a boolean.
Columns columns_of(std::string_view list);

// HELP, and the commands that list tables and columns, also as mysqldump asks for them.
void add_help(CommandRegistry& registry);

}  // namespace cistern::admin
