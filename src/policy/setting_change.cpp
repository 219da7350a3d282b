#include "policy/setting_change.hpp"

#include <algorithm>
#include <utility>

#include "policy/probe.hpp"
#include "protocol/bytes.hpp"
#include "sql/lexer.hpp"
#include "sql/words.hpp"

namespace cistern::policy {
namespace {

using Operand = analysis::SessionStatement::Operand;

std::optional<std::string_view> text_of(const Operand& operand, std::span<const analysis::Parameter> parameters) {
  using Kind = analysis::Parameter::Kind;
  if (operand.kind == Operand::Kind::constant) return operand.constant;
  if (operand.kind != Operand::Kind::parameter || operand.parameter >= parameters.size()) return std::nullopt;
  // Text has the same bytes in both formats.
  const analysis::Parameter& parameter = parameters[operand.parameter];
  const bool is_text = parameter.kind == Kind::text || parameter.kind == Kind::binary;
  return is_text && parameter.bytes.find('\0') == std::string_view::npos ? std::optional(parameter.bytes)
                                                                         : std::nullopt;
}

// The analysis has checked a name that the text gives.
bool may_be_parameter(std::string_view name) {
  return name != "all" && name != "seed" && name.find("transaction_") == std::string_view::npos;
}

class ChangeReader {
 public:
  ChangeReader(const analysis::SessionStatement& statement, std::span<const analysis::Parameter> parameters,
               const catalog::Schema& schema)
      : statement_(statement), parameters_(parameters), schema_(schema) {}

  bool add(const analysis::SessionStatement::Assignment& assignment) {
    const std::optional<std::string_view> given_name = text_of(assignment.name, parameters_);
    const std::optional<std::string_view> value = text_of(assignment.value, parameters_);
    const std::string name = sql::folded(given_name.value_or(""));
    if (name.empty() || !is_plain_setting_name(name)) return false;
    if (statement_.returns_values && (!value || !may_be_parameter(name))) return false;

    const bool is_placeholder = analysis::is_placeholder(name, schema_);
    // The server could refuse other bytes, and what they mean depends on the encoding.
    const bool is_left_out = is_placeholder && value && sql::is_ascii(*value);
    protocol::put_c_string(change.key, name);
    protocol::put_c_string(change.key, is_left_out ? "?" : '=' + std::string(value.value_or("")));
    if (statement_.returns_values) change.returned.emplace_back(is_left_out ? value : std::nullopt);
    change.names_application |= name == "application_name";
    only_replaces &= is_left_out && !assignment.is_local;
    change.replaces += name + ' ';
    change.moves |= !is_placeholder && name != "application_name";
    const auto lasts = assignment.is_local ? SettingChange::Lasts::transaction : SettingChange::Lasts::session;
    change.lasts = std::exchange(is_first_, false) || change.lasts == lasts ? lasts : SettingChange::Lasts::partly;

    NamedSettings::Value named;
    if (is_left_out) named.text = '=' + std::string(*value);
    if (is_placeholder && assignment.value.kind == Operand::Kind::default_value)
      named.source = NamedSettings::Value::Source::reset;
    const auto lifetime = assignment.is_local ? NamedSettings::Lifetime::transaction : NamedSettings::Lifetime::session;
    if (name == "all" || NamedSettings::is_custom(name))
      change.custom.push_back({name == "all" ? std::string() : name, std::move(named), lifetime});
    return true;
  }

  SettingChange change;
  bool only_replaces = true;

 private:
  const analysis::SessionStatement& statement_;
  std::span<const analysis::Parameter> parameters_;
  const catalog::Schema& schema_;
  bool is_first_ = true;
};

}  // namespace

std::optional<SettingChange> read_change(const analysis::Plan& plan, const sql::Scan& scan,
                                         std::span<const analysis::Parameter> parameters,
                                         const catalog::Schema& schema) {
  const analysis::SessionStatement& statement = plan.session;
  ChangeReader reader(statement, parameters, schema);
  if (!std::ranges::all_of(statement.assignments, [&](const auto& each) { return reader.add(each); }))
    return std::nullopt;
  SettingChange& change = reader.change;
  if (statement.assignments.empty()) change.moves = plan.effects.state != analysis::StateChange::none;
  change.is_lone_reset = statement.assignments.size() == 1 && plan.effects.resets_all;
  if (!reader.only_replaces) change.replaces.clear();
  change.key.append(std::to_string(parameters.size())).push_back('\0');
  change.key += statement.lists_all_constants ? scan.shape : scan.key;
  return std::move(change);
}

}  // namespace cistern::policy
