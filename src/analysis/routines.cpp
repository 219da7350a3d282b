// What running a routine reaches.
#include "analysis/calls.hpp"
#include "analysis/extensions.hpp"
#include "analysis/reach.hpp"
#include "analysis/settings.hpp"
#include "protocol/hash.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

sql::Name declared_name(std::string_view text) {
  const std::size_t dot = text.find('.');
  if (dot == std::string_view::npos) return {.name = std::string(text)};
  return {std::string(text.substr(0, dot)), std::string(text.substr(dot + 1))};
}

// Returns false if the DBA has said nothing of it.
bool follow_declaration(Reach& reach, const catalog::Routine& routine) {
  const auto declared = std::ranges::find_if(reach.context.declarations, [&](const rules::RoutineDeclaration& each) {
    const sql::Name name = declared_name(sql::folded(each.name));
    return name.name == sql::folded(routine.name.name) &&
           (name.qualifier.empty() || name.qualifier == sql::folded(routine.name.schema));
  });
  if (declared == reach.context.declarations.end()) return false;
  const Code code{.origin = Origin::expression};
  for (const std::string& table : declared->reads) read_relation(reach, declared_name(table), code);
  for (const std::string& table : declared->writes)
    write_relation(reach, declared_name(table), {true, true, true, true}, std::nullopt, code);
  return true;
}

void run_built_in(Reach& reach, const catalog::Routine& routine) {
  const std::string& name = routine.name.name;
  if (const Builtin builtin = classify_function(Engine::postgres, name); builtin != Builtin::unlisted)
    return apply_builtin(builtin, reach.findings);
  // Some that are declared immutable look into the system catalogs.
  const bool inspects = name.starts_with("pg_") || name == "satisfies_hash_partition" || name == "ts_lexize";
  if (routine.volatility == catalog::Volatility::immutable && !inspects) return;
  // Those that run SQL are listed by name, and the others write only to system tables.
  const bool is_volatile = routine.volatility == catalog::Volatility::changing;
  reach.findings.bypass(is_volatile ? Reason::side_effect : Reason::connection_value);
}

void run_library_function(Reach& reach, const catalog::Routine& routine) {
  Findings& findings = reach.findings;
  const LibraryFunction function = classify_library_function(routine);
  apply_builtin(function.kind, findings);
  if (!function.sets.empty()) set_parameter(function.sets, findings);
  if (!function.reads.empty()) {
    for (const auto* table : reach.names.relations(catalog::Name{routine.name.schema, std::string(function.reads)})) {
      // It is not listed, so that a rule for the user's own tables still matches.
      findings.rest_on(table->name);
      findings.read.insert(table);
      findings.read_by_code.insert(table);
    }
  }
  if (function.kind != Builtin::unlisted) return;
  switch (routine.volatility) {
    case catalog::Volatility::immutable: findings.plan.settings.emplace_back(custom_settings); break;
    case catalog::Volatility::stable: findings.bypass(Reason::opaque_routine); break;
    case catalog::Volatility::changing: findings.run_unknown_code(); break;
  }
}

void queue_postgres_body(Reach& reach, const catalog::Routine& routine, Runner caller) {
  // The path inside depends on the routine's owner and settings, and on its caller's.
  const Code code{.origin = Origin::routine,
                  .syntax = {.backslash_escapes = reach.context.syntax.backslash_escapes},
                  .runner = routine.as_definer ? Runner::definer : caller,
                  .routine = &routine};
  reach.findings.plan.effects.leaves_plans = true;
  const auto sets_meaning = [](const std::string& clause) {
    return changes_meaning(sql::folded(clause.substr(0, clause.find('='))));
  };
  if (std::ranges::any_of(routine.settings, sets_meaning)) {
    reach.findings.sets_inside_routine = true;
    if (routine.body.find('\\') != std::string::npos) reach.findings.run_unknown_code();
  }
  sql::Body form = routine.language == catalog::Language::plpgsql ? sql::Body::plpgsql : sql::Body::sql;
  if (routine.language == catalog::Language::aggregate) form = sql::Body::expressions;
  reach.queue({routine.body, form, code});
  reach.queue({routine.argument_defaults, sql::Body::expressions, {.origin = Origin::expression}});
}

}  // namespace

bool is_native(const catalog::Routine& routine) {
  return routine.language == catalog::Language::compiled || routine.name.schema == "pg_catalog";
}

std::optional<sql::Syntax> syntax_under(std::string_view sql_mode) {
  const auto has = [&](std::string_view mode) { return sql_mode.find(mode) != std::string::npos; };
  if (has("ORACLE") || has("MSSQL")) return std::nullopt;
  return sql::Syntax{.engine = Engine::mysql,
                     .backslash_escapes = !has("NO_BACKSLASH_ESCAPES"),
                     .double_quotes = has("ANSI_QUOTES") ? sql::DoubleQuotes::identifier : sql::DoubleQuotes::string};
}

void enter_routine(Reach& reach, const catalog::Routine& routine, Runner caller) {
  Findings& findings = reach.findings;
  if (routine.name.schema == "pg_catalog" && routine.extension.empty()) return run_built_in(reach, routine);
  const bool is_temporary = routine.name.schema == "pg_temp";
  // What it reaches has been followed only once, perhaps before the text's DDL.
  const bool is_first = reach.first_visit(&routine, static_cast<unsigned>(caller));
  if (!is_temporary && (reach.distrusts(routine.name.name) || (!is_first && !findings.redefined.empty())))
    findings.run_unknown_code();
  if (!is_first) return;
  findings.rest_on(routine.name);
  std::uint64_t signature = protocol::hash(routine.result_type);
  for (const catalog::RoutineParameter& parameter : routine.parameters) {
    use_type(reach, parameter.type_name, TypeUse::convert);
    signature = protocol::hash(parameter.type_name, protocol::hash(parameter.name, signature));
  }
  findings.plan.columns_hash += signature;
  use_type(reach, routine.result_type, TypeUse::convert);
  if (follow_declaration(reach, routine)) return findings.run_code_of(routine.name);
  if (is_native(routine)) return routine.procedure ? findings.run_unknown_code() : run_library_function(reach, routine);

  findings.run_code_of(routine.name);
  ++findings.routines_entered;
  const std::optional<sql::Syntax> syntax = syntax_under(routine.sql_mode);
  if (routine.language == catalog::Language::unreadable || !syntax) return findings.run_unknown_code();
  if (!reach.mysql()) return queue_postgres_body(reach, routine, caller);
  reach.queue({routine.body,
               sql::Body::stored_program,
               {.origin = Origin::routine,
                .syntax = *syntax,
                .path = std::span(&routine.name.schema, 1),
                .routine = &routine}});
}

}  // namespace cistern::analysis
