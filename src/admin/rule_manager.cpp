#include "admin/rule_manager.hpp"

#include <spdlog/spdlog.h>

#include <utility>

#include "config/files.hpp"
#include "rules/document.hpp"
#include "rules/merge.hpp"
#include "rules/rewrite.hpp"
#include "rules/rule_file.hpp"

namespace cistern::admin {

using rules::Mistake;
using rules::RuleSet;

RuleManager::RuleManager(std::optional<std::filesystem::path> file) : file_(std::move(file)) {
  if (file_) read_changes(true);
}

RuleManager::Status RuleManager::status() const {
  const std::scoped_lock lock(mutex_);
  return {file_ ? file_->string() : std::string(), error_, *current() != *saved_};
}

RuleManager::Rules RuleManager::saved() const {
  const std::scoped_lock lock(mutex_);
  return saved_;
}

RuleManager::Rules RuleManager::on_disk() const { return std::make_shared<const RuleSet>(rules::load_rules(file())); }

void RuleManager::commit(const Rules& base, const Rules& edited) {
  const std::scoped_lock lock(mutex_);
  const Rules now = current();
  try {
    publish(now == base ? edited : std::make_shared<const RuleSet>(rules::merge(*base, *edited, *now)));
  } catch (const rules::Conflict& conflict) {
    throw Mistake(std::string("the rules were changed meanwhile: ") + conflict.what() + "; try again");
  }
  changes_ = {changes_ ? changes_->base : saved_, current()};
  spdlog::info("the console changed the rules; there are {}", current()->rules().size());
}

void RuleManager::reload(bool force) {
  const std::scoped_lock lock(mutex_);
  read_changes(force);
  if (force && changes_) changes_ = {saved_, saved_};
  spdlog::info("reloaded {}; there are {} rules{}", file().string(), current()->rules().size(),
               *current() == *saved_ ? "" : ", with the console's unsaved changes");
}

void RuleManager::save(bool force, const Rules& instead) {
  const std::scoped_lock lock(mutex_);
  const Rules before = current();
  std::string old_text = text_;
  if (std::error_code ignored; std::filesystem::exists(file(), ignored)) {
    if (!force) read_changes(false);
    old_text = rules::read_file(file());
  }
  const Rules rules =
      instead ? std::make_shared<const RuleSet>(rules::merge(*before, *instead, *current())) : current();
  try {
    rules::parse_rules(old_text, {});
  } catch (const Mistake&) {
    // It cannot be edited, and may hold a DBA's work.
    config::replace_file(file().string() + ".rejected", std::exchange(old_text, text_));
  }
  std::string text = rules::rewrite_rules(old_text, *rules);
  config::replace_file(file(), text);
  read_version_ = config::file_version(file());
  text_ = std::move(text);
  saved_ = rules;
  error_.clear();
  spdlog::info("saved {} rules to {}", rules->rules().size(), file().string());
}

std::optional<RuleManager::Changes> RuleManager::unshared(bool forgotten) const {
  const std::scoped_lock lock(mutex_);
  return changes_ && (forgotten || changes_->edited != shared_) ? changes_ : std::nullopt;
}

void RuleManager::mark_shared(const Changes& changes) {
  const std::scoped_lock lock(mutex_);
  shared_ = changes.edited;
}

void RuleManager::adopt(const Changes& changes) {
  const std::scoped_lock lock(mutex_);
  // Where two sides disagree the fleet's wins, or its instances would differ.
  const auto apply = [&](const RuleSet& base, const Rules& fleets, const RuleSet& ours) {
    try {
      return std::make_shared<const RuleSet>(rules::merge(base, *fleets, ours));
    } catch (const Mistake& mistake) {
      spdlog::warn("the fleet's rules replace this instance's own: {}", mistake.what());
      return fleets;
    }
  };
  const bool has_news = changes_ && changes_->edited != shared_;
  changes_ = {changes.base, has_news ? apply(shared_ ? *shared_ : *changes_->base, changes.edited, *changes_->edited)
                                     : changes.edited};
  shared_ = changes.edited;
  publish(apply(*changes.base, changes_->edited, *saved_));
  spdlog::info("took the fleet's rule changes; there are {} rules", current()->rules().size());
}

void RuleManager::poll(bool at_once) {
  if (!file_) return;
  {
    const std::scoped_lock lock(mutex_);
    // An editor that writes in place leaves the file empty for a moment.
    const std::string version = config::file_version(*file_);
    const bool still = std::exchange(polled_version_, version) == version;
    if (!at_once && (!still || version == read_version_)) return;
  }
  try {
    reload(false);
  } catch (const Mistake& mistake) {
    spdlog::error("the old rules stay in force: {}", mistake.what());
  }
}

void RuleManager::read_changes(bool force) {
  read_version_ = config::file_version(file());
  try {
    std::string text = rules::read_file(file());
    Rules read = std::make_shared<const RuleSet>(rules::parse_rules(text, file().string()));
    const Rules before = current();
    publish(force ? read : std::make_shared<const RuleSet>(rules::merge(*saved_, *current(), *read)));
    // Or an instance that joins later would apply a change that the file has since undone.
    if (changes_ && current() != before) changes_->edited = current();
    text_ = std::move(text);
    saved_ = std::move(read);
    error_.clear();
  } catch (const rules::Conflict& conflict) {
    error_ = file().string() + " and the console disagree: " + conflict.what() +
             "; RELOAD FORCE keeps the file's rules, and SAVE RULES FORCE the console's";
    throw Mistake(error_);
  } catch (const Mistake& mistake) {
    error_ = mistake.what();
    throw;
  }
}

void RuleManager::publish(Rules rules) {
  if (*rules != *current()) book_.replace(std::move(rules));
}

const std::filesystem::path& RuleManager::file() const {
  if (!file_) throw Mistake("there is no rules file; start Cistern with --rules FILE");
  return *file_;
}

}  // namespace cistern::admin
