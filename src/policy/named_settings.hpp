#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace cistern::policy {

// The values of PostgreSQL's settings that count only for reads that name them. A custom one, which has a dot in its
// name, is followed through statements and transactions. Any other belongs to the present `State`.
class NamedSettings {
 public:
  struct Value {
    enum class Source : std::uint8_t {
      login,
      reset,  // As at the login, but empty in place of NULL, since the setting now exists.
      statement,
    };

    Source source = Source::statement;
    std::optional<std::string> text;  // If it is known: empty for NULL, and else the value after an equals sign.
  };
  enum class Lifetime : std::uint8_t { session, transaction };
  enum class Outcome : std::uint8_t { committed, rolled_back, unknown };

  static constexpr std::size_t max_names = 128;

  static bool is_custom(std::string_view name) { return name.find('.') != std::string_view::npos; }

  // Null if it is not known.
  [[nodiscard]] const std::string* find(std::string_view name) const;
  [[nodiscard]] Value::Source source_of(std::string_view name) const;
  void learn(const std::string& name, std::string text);

  // Each of these is undone with the transaction.
  void set(const std::string& name, Value value, Lifetime lifetime);
  void reset_all();
  void lose(const std::string& name);
  void lose_all();

  // A statement that ends the transaction has been sent.
  void ending() { is_ending_ = in_transaction_; }
  // It may have gone back to a savepoint, or on to another transaction.
  void lose_transaction();
  void end_transaction(Outcome outcome);

  void forget_state() { of_state_.clear(); }
  void forget_defaults();

  // Differs after every change to a custom setting, and is zero before the first.
  [[nodiscard]] std::uint64_t changes() const { return changes_; }
  // Gives each custom setting that the session has set, unless it has set some whose names are not known.
  bool for_each_set(const auto& visit) const {
    for (const auto& [name, setting] : custom_) {
      if (setting.now.source != Value::Source::login) visit(name, setting.now);
    }
    return others_ == Value::Source::login;
  }

 private:
  struct Setting {
    struct Ends {
      Value committed;
      Value rolled_back;
    };

    Value now;
    std::optional<Ends> ends;  // Only if the open transaction has set it.
  };

  Setting* find_or_add(const std::string& name);

  std::map<std::string, Setting, std::less<>> custom_;
  std::map<std::string, std::string, std::less<>> of_state_;
  Value::Source others_ = Value::Source::login;  // Of the custom ones that are not listed.
  std::uint64_t changes_ = 0;
  bool in_transaction_ = false;
  bool is_ending_ = false;
};

}  // namespace cistern::policy
