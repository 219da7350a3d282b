#include "admin/console.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <thread>

#include "admin/dialect.hpp"

namespace cistern::admin {
namespace {

using Kind = Refusal::Kind;

constexpr std::size_t max_savepoints = 64;
constexpr std::string_view show_warnings = "SHOW WARNINGS [LIMIT count]";
constexpr std::string_view warning_columns = "Level Code:i Message";
constexpr std::int64_t general_warning = 1105;

std::vector<std::string_view> one_statement(std::string_view text) {
  std::vector<std::string_view> words = split_words(text);
  while (!words.empty() && words.back() == ";") words.pop_back();
  if (std::ranges::count(words, ";") > 0) throw Refusal(Kind::syntax, "send one statement at a time");
  if (text.find('\0') != std::string_view::npos) throw Refusal(Kind::syntax, "the statement holds a zero byte");
  return words;
}

bool has_word(Words words, std::string_view keyword) {
  return std::ranges::any_of(words, [&](std::string_view word) { return is_word(word, keyword); });
}

bool controls_transaction(Words words) {
  constexpr std::array<std::string_view, 8> verbs{"begin",    "start", "commit",    "end",
                                                  "rollback", "abort", "savepoint", "release"};
  return has_word(verbs, words.front());
}

}  // namespace

const Account* ConsoleState::account(std::string_view name) const {
  const auto found = std::ranges::find(accounts, name, &Account::name);
  return found == accounts.end() ? nullptr : &*found;
}

void ConsoleState::refuse_login(std::string_view user) const {
  spdlog::warn("the console refused a login as {}", rules::quote(user));
  std::this_thread::sleep_for(pause_after_refusal);
}

Console::Console(ConsoleState& console_state, const Account& account, Engine wire)
    : console_state_(console_state),
      account_(account),
      wire_(wire),
      database_(console_state.registry, account.name, console_state.closing) {}

Description Console::describe(std::string_view text) {
  const std::vector<std::string_view> words = one_statement(text);
  if (words.empty() || controls_transaction(words)) return {};
  for (const Command& command : console_state_.registry.commands) {
    if (!match_syntax(command.syntax, words, {})) continue;
    // The parameters of a query under EXPLAIN CACHE are part of its text.
    if (command.syntax.ends_with("...")) return {command.columns};
    return {command.columns, std::vector(parameter_types(words, console_state_.registry).size(), Type::text)};
  }
  if (match_syntax(show_warnings, words, {})) return {columns_of(warning_columns)};
  if (const std::optional<Result> answer = answer_driver_query(words, console_state_.registry))
    return {answer->columns};
  refuse_unknown_command(words);
  const Database::Query query = database_.compile(to_sqlite(words, console_state_.registry));
  Description description{.parameters = parameter_types(words, console_state_.registry)};
  description.columns = database_.describe(query, Row(query.parameter_count(), number(1)), rules());
  return description;
}

Result Console::execute(std::string_view text, std::span<const Cell> parameters) {
  const std::vector<std::string_view> words = one_statement(text);
  if (words.empty()) return {.verb = {}};
  if (match_syntax(show_warnings, words, {})) {
    return {columns_of(warning_columns), warning_.empty() ? Rows() : Rows{{"Warning", general_warning, warning_}}};
  }
  warning_.clear();
  if (std::optional<Result> result = control(words)) return std::move(*result);
  if (transaction_ == Transaction::failed) throw Refusal(Kind::aborted, "the transaction has failed; send ROLLBACK");
  Result result = dispatch(words, parameters);
  warning_ = result.warning;
  return result;
}

void Console::spoil() {
  if (wire_ == Engine::postgres && transaction_ == Transaction::open) transaction_ = Transaction::failed;
}

void Console::reset() {
  end_transaction(false);
  autocommit_ = true;
}

Result Console::dispatch(Words words, std::span<const Cell> parameters) {
  for (const Command& command : console_state_.registry.commands) {
    if (const auto arguments = match_syntax(command.syntax, words, parameters)) return run_command(command, *arguments);
  }
  if (std::optional<Result> answer = answer_driver_query(words, console_state_.registry)) return std::move(*answer);
  refuse_unknown_command(words);

  const Database::Query query = database_.compile(to_sqlite(words, console_state_.registry));
  const auto run = [&](Draft& draft) { return database_.run(query, parameters, draft); };
  if (std::ranges::any_of(query.used, &Table::reading_resets)) require_writer();
  Draft draft = rules();
  if (query.written == nullptr) return run(draft);
  Result result = edit(run);
  result.verb = "INSERT";
  if (!has_word(words, "insert") && has_word(words, "update")) result.verb = "UPDATE";
  if (has_word(words, "delete")) result.verb = "DELETE";
  return result;
}

Result Console::run_command(const Command& command, std::span<const std::string> arguments) {
  const auto run = [&](Draft& draft) {
    Result result{command.columns, command.run(arguments, draft)};
    result.affected = result.rows.size();
    if (command.review) result.warning = command.review(arguments);
    if (command.columns.empty()) result.verb = command.syntax.substr(0, command.syntax.find(' '));
    return result;
  };
  if (command.effect == Command::Effect::edits) return edit(run);
  if (command.effect == Command::Effect::acts) {
    require_writer();
    if (edit_.edited) throw rules::Mistake("this transaction has changed rules; send COMMIT or ROLLBACK first");
  }
  Draft draft = rules();
  return run(draft);
}

Result Console::edit(const std::function<Result(Draft&)>& change) {
  require_writer();
  const std::scoped_lock lock(console_state_.registry.writing);
  const Draft before = rules();
  Draft after = before;
  Result result = change(after);
  if (after == before) return result;
  if (console_state_.registry.review_rules) result.warning = console_state_.registry.review_rules(before, after);
  if (transaction_ == Transaction::none && autocommit_) {
    console_state_.rule_manager.commit(before, after);
  } else {
    transaction_ = Transaction::open;
    edit_ = {edit_.base ? edit_.base : before, after};
  }
  return result;
}

std::optional<Result> Console::control(Words words) {
  const std::string_view verb = words.front();
  if (is_word(verb, "set") && set_autocommit(words)) return Result{.verb = "SET"};
  if (!controls_transaction(words)) return std::nullopt;
  if (is_word(verb, "begin") || is_word(verb, "start")) {
    if (transaction_ == Transaction::none) transaction_ = Transaction::open;
    return Result{.verb = "BEGIN"};
  }
  if (is_word(verb, "savepoint") || is_word(verb, "release") || has_word(words, "to")) return use_savepoint(words);
  return end_transaction(is_word(verb, "commit") || is_word(verb, "end"));
}

// Returns whether the SET concerns it. A dump keeps the old value in a variable, and sets it from there at its end.
bool Console::set_autocommit(Words words) {
  const auto is_variable = [](std::string_view word) { return word.starts_with('@') && !word.starts_with("@@"); };
  const auto is_setting = [&](std::string_view word) { return word.ends_with("autocommit") && !is_variable(word); };
  bool concerns_it = false;
  for (std::size_t at = 1; at + 2 < words.size(); ++at) {
    if (!words[at + 1].ends_with('=') && !is_word(words[at + 1], "to")) continue;
    const std::string target = rules::lower_case(words[at]);
    const std::string value = rules::lower_case(words[at + 2]);
    if (is_variable(target) && is_setting(value)) {
      saved_autocommit_ = {target, autocommit_};
    } else if (is_setting(target)) {
      autocommit_ = value == saved_autocommit_.variable
                        ? saved_autocommit_.value
                        : fit(unquote(words[at + 2]), {"autocommit", Type::boolean}) == number(1);
      if (autocommit_) end_transaction(true);
    } else {
      continue;
    }
    concerns_it = true;
  }
  return concerns_it;
}

Result Console::end_transaction(bool commit) {
  commit = std::exchange(transaction_, Transaction::none) != Transaction::failed && commit;
  const Edit edit = std::exchange(edit_, {});
  savepoints_.clear();
  if (commit && edit.edited) console_state_.rule_manager.commit(edit.base, edit.edited);
  return {.verb = commit ? "COMMIT" : "ROLLBACK"};
}

Result Console::use_savepoint(Words words) {
  const std::string verb = boost::to_upper_copy(std::string(words.front()));
  const std::string name = rules::lower_case(unquote(words.back()));
  if (verb != "ROLLBACK" && transaction_ == Transaction::failed)
    throw Refusal(Kind::aborted, "the transaction has failed; send ROLLBACK");
  if (verb == "SAVEPOINT") {
    if (transaction_ == Transaction::none && autocommit_)
      throw rules::Mistake("a savepoint needs a transaction; send BEGIN first");
    if (savepoints_.size() >= max_savepoints) throw Refusal(Kind::limit, "a transaction has at most 64 savepoints");
    savepoints_.emplace_back(name, edit_);
    return {.verb = verb};
  }
  const auto found =
      std::find_if(savepoints_.rbegin(), savepoints_.rend(), [&](const auto& point) { return point.first == name; });
  if (found == savepoints_.rend()) throw rules::Mistake("no savepoint is named " + rules::quote(name));
  if (verb == "ROLLBACK") edit_ = found->second;
  transaction_ = Transaction::open;
  savepoints_.erase(found.base() - (verb == "RELEASE" ? 1 : 0), savepoints_.end());
  return {.verb = verb};
}

void Console::require_writer() const {
  if (!account_.may_write)
    throw Refusal(Kind::denied, "the account " + account_.name + " can only read; log in as admin");
}

}  // namespace cistern::admin
