// The code behind PostgreSQL's types and operators.
#include "analysis/builtins.hpp"
#include "analysis/reach.hpp"
#include "analysis/value_classes.hpp"
#include "protocol/hash.hpp"

namespace cistern::analysis {
namespace {

void queue_type_code(Reach& reach, const std::string& text) {
  if (text.empty()) return;
  reach.findings.run_code_of({}, std::nullopt);
  reach.queue({text, sql::Body::expressions, {.origin = Origin::expression, .path = std::span<const std::string>()}});
}

// An array or a row that is compared with a literal makes new values of its parts.
TypeUse use_of_parts(TypeUse use) { return std::max(use, TypeUse::convert); }

using PendingTypes = std::vector<std::pair<const std::string*, TypeUse>>;

void follow_type(Reach& reach, const catalog::Type& type, TypeUse use, PendingTypes& pending) {
  for (const std::string& call : type.calls) queue_type_code(reach, call);
  if (use != TypeUse::read) {
    for (const std::string& check : type.checks) queue_type_code(reach, check);
  }
  if (use == TypeUse::store) queue_type_code(reach, type.default_value);
  std::uint64_t parts = 0;
  for (const std::string& part : type.parts) {
    pending.emplace_back(&part, type.is_domain ? use : use_of_parts(use));
    parts = protocol::hash(part, parts);
  }
  reach.findings.plan.columns_hash += parts;
}

}  // namespace

bool use_type(Reach& reach, const std::string& name, TypeUse use) {
  if (reach.mysql() || name.empty()) return true;
  for (PendingTypes pending{{&name, use}}; !pending.empty();) {
    const auto [type_name, type_use] = pending.back();
    pending.pop_back();
    if (!reach.first_use_of_type(*type_name, static_cast<unsigned>(type_use))) continue;
    if (looks_up_names(*type_name)) reach.findings.bypass(Reason::connection_value);
    const Types types = reach.names.types(*type_name);
    for (const catalog::Type* type : types) follow_type(reach, *type, type_use, pending);
    // No user's type hides a built-in one unless the search path is made to, and creating such a type marks everything.
    if (is_common_type(*type_name)) continue;
    reach.findings.rest_on({.name = *type_name}, std::nullopt);
    for (const catalog::Relation* relation : reach.names.relations({.name = *type_name}, std::nullopt)) {
      reach.findings.note_columns(*relation);
      for (const catalog::Column& column : relation->columns)
        pending.emplace_back(&column.type_name, use_of_parts(type_use));
    }
  }
  const auto exists = [&](const std::string& each) {
    return is_common_type(each) || !reach.names.types(each).empty() ||
           !reach.names.relations({.name = each}, std::nullopt).empty();
  };
  if (!name.starts_with('_') || exists(name)) return exists(name);
  // An array, by its name in the catalog.
  return name.size() > 1 && name[1] != '_' && use_type(reach, name.substr(1), use);
}

void use_column_types(Reach& reach, const catalog::Relation& relation, TypeUse use) {
  for (const catalog::Column& column : relation.columns) {
    const bool is_array = column.type.find('[') != std::string::npos;
    use_type(reach, column.type_name, is_array ? use_of_parts(use) : use);
  }
}

bool use_operator(Reach& reach, std::string_view symbol, const sql::Name& spelled, const Code& code) {
  if (reach.context.schema == nullptr) return false;
  const auto found = reach.context.schema->operators.find(symbol);
  if (spelled.qualifier.starts_with("pg_temp")) reach.findings.run_unknown_code();
  if (found == reach.context.schema->operators.end()) return false;
  bool runs_routine = false;
  for (const catalog::Operator& each : found->second) {
    if (!reach.names.visible(each.schema, spelled.qualifier, code.path)) continue;
    for (const catalog::Routine* routine : reach.names.routines(each.function)) {
      // A cast may bring a value to its type unasked, so one in SQL counts whatever the types are.
      const bool is_library = is_native(*routine) || !routine->extension.empty();
      is_library ? reach.queue_operator(each) : enter_routine(reach, *routine, code.runner);
      runs_routine |= !is_library;
    }
    // Two values that differ may then be equal.
    reach.findings.spans_rows |= symbol == "=" && each.own_types.empty();
  }
  reach.findings.runs_operator_routine |= runs_routine;
  return runs_routine;
}

}  // namespace cistern::analysis
