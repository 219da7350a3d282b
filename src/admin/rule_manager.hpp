// Owns every change to the rules in force, from the console and from their file. Thread-safe.
//
// Both sides' changes since the file was last read are merged. Where they disagree, nothing changes until a DBA says
// which side wins.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "rules/rule_book.hpp"

namespace cistern::admin {

class RuleManager {
 public:
  using Rules = std::shared_ptr<const rules::RuleSet>;

  struct Status {
    std::string file;
    std::string error;  // Why the file on disk is not in force.
    bool unsaved = false;
  };

  // Reads the file. This and the members that change rules throw `Mistake`, and then change nothing.
  explicit RuleManager(std::optional<std::filesystem::path> file);

  [[nodiscard]] const rules::RuleBook& book() const { return book_; }
  [[nodiscard]] Rules current() const { return book_.current(); }
  [[nodiscard]] Status status() const;
  // What the file said when it was last read or written.
  [[nodiscard]] Rules saved() const;
  // What it says now.
  [[nodiscard]] Rules on_disk() const;

  // Applies the changes that lead from `base` to `edited`.
  void commit(const Rules& base, const Rules& edited);
  // With `force`, the console's unsaved changes are dropped.
  void reload(bool force);
  // Writes the rules in force, or `instead`. With `force`, the file's changes since it was read are dropped.
  void save(bool force, const Rules& instead = nullptr);

  // The consoles' changes as a fleet shares them, so that each instance can apply them to its own file.
  struct Changes {
    Rules base;
    Rules edited;
  };
  // What the fleet should be told, if it lacks something. `forgotten`: it has lost what it was told.
  [[nodiscard]] std::optional<Changes> unshared(bool forgotten) const;
  void mark_shared(const Changes& changes);
  void adopt(const Changes& changes);

  // Call a few times a second. It reloads a file that has changed and then stood still, and logs a failure.
  void poll(bool at_once);

 private:
  void read_changes(bool force);
  void publish(Rules rules);
  [[nodiscard]] const std::filesystem::path& file() const;

  const std::optional<std::filesystem::path> file_;
  rules::RuleBook book_;

  mutable std::mutex mutex_;
  std::string text_;  // Of the file, when it was last read without a fault or written.
  Rules saved_ = std::make_shared<const rules::RuleSet>();  // What `text_` says.
  std::string error_;
  std::optional<Changes> changes_;  // Absent until a console has made one.
  Rules shared_;                    // What the fleet has as `edited`.
  std::string read_version_;
  std::string polled_version_;
};

}  // namespace cistern::admin
