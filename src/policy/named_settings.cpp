#include "policy/named_settings.hpp"

namespace cistern::policy {
namespace {

using NamedValue = NamedSettings::Value;

// What is left once a later value has been taken back.
NamedValue restored(NamedValue value) {
  if (value.source == NamedValue::Source::login) value.source = NamedValue::Source::reset;
  if (value.text && value.text->empty()) value.text->push_back('=');
  return value;
}

}  // namespace

const std::string* NamedSettings::find(std::string_view name) const {
  if (const auto found = custom_.find(name); found != custom_.end()) {
    const Setting& setting = found->second;
    return setting.now.text && !(is_ending_ && setting.ends) ? &*setting.now.text : nullptr;
  }
  const auto found = of_state_.find(name);
  return found == of_state_.end() ? nullptr : &found->second;
}

NamedValue::Source NamedSettings::source_of(std::string_view name) const {
  const auto found = custom_.find(name);
  if (found == custom_.end()) return others_;
  return is_ending_ && found->second.ends ? Value::Source::statement : found->second.now.source;
}

void NamedSettings::learn(const std::string& name, std::string text) {
  if (!is_custom(name)) {
    if (of_state_.size() >= max_names) of_state_.clear();
    of_state_[name] = std::move(text);
  } else if (Setting* const setting = find_or_add(name); setting != nullptr && !(is_ending_ && setting->ends)) {
    setting->now.text = std::move(text);
  }
}

void NamedSettings::set(const std::string& name, Value value, Lifetime lifetime) {
  ++changes_;
  in_transaction_ = true;
  Setting* const setting = find_or_add(name);
  if (setting == nullptr) return lose_all();
  if (!setting->ends) setting->ends = {restored(setting->now), restored(setting->now)};
  if (lifetime == Lifetime::session) setting->ends->committed = value;
  setting->now = std::move(value);
}

void NamedSettings::reset_all() {
  for (const auto& [name, setting] : custom_) {
    // One whose value is not known may never have come to exist.
    const bool exists = setting.now.source == Value::Source::reset || !setting.now.text.value_or("").empty();
    if (setting.now.source != Value::Source::login)
      set(name, {exists ? Value::Source::reset : Value::Source::statement}, Lifetime::session);
  }
}

void NamedSettings::lose(const std::string& name) {
  ++changes_;
  in_transaction_ = true;
  Setting* const setting = find_or_add(name);
  setting != nullptr ? void(*setting = {{}, Setting::Ends()}) : lose_all();
}

void NamedSettings::lose_all() {
  ++changes_;
  in_transaction_ = true;
  custom_.clear();
  others_ = Value::Source::statement;
}

void NamedSettings::lose_transaction() {
  if (!in_transaction_) return;
  ++changes_;
  is_ending_ = false;
  for (auto& [name, setting] : custom_) {
    if (setting.ends) setting = {{}, Setting::Ends()};
  }
}

void NamedSettings::end_transaction(Outcome outcome) {
  if (!in_transaction_) return;
  if (outcome == Outcome::unknown) lose_transaction();
  ++changes_;
  in_transaction_ = is_ending_ = false;
  for (auto& [name, setting] : custom_) {
    if (!setting.ends) continue;
    setting.now = std::move(outcome == Outcome::committed ? setting.ends->committed : setting.ends->rolled_back);
    setting.ends.reset();
  }
}

void NamedSettings::forget_defaults() {
  for (auto& [name, setting] : custom_) {
    if (setting.now.source != Value::Source::statement) setting.now.text.reset();
    if (!setting.ends) continue;
    for (Value* const value : {&setting.ends->committed, &setting.ends->rolled_back}) {
      if (value->source != Value::Source::statement) value->text.reset();
    }
  }
}

NamedSettings::Setting* NamedSettings::find_or_add(const std::string& name) {
  if (custom_.size() >= max_names && !custom_.contains(name)) return nullptr;
  Setting fresh{{others_}};
  // The open transaction may have set it unseen.
  if (in_transaction_ && others_ == Value::Source::statement) fresh.ends = Setting::Ends();
  return &custom_.try_emplace(name, std::move(fresh)).first->second;
}

}  // namespace cistern::policy
