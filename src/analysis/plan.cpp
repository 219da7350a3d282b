#include "analysis/plan.hpp"

#include "analysis/filters.hpp"
#include "analysis/fingerprint.hpp"
#include "analysis/found_rows.hpp"
#include "analysis/read_proofs.hpp"
#include "analysis/row_proofs.hpp"
#include "analysis/statements.hpp"
#include "catalog/names.hpp"
#include "protocol/hash.hpp"
#include "sql/digest.hpp"

namespace cistern::analysis {
namespace {

// The text is read once for each choice of which of its executable comments run.
constexpr std::size_t most_doubtful_gates = 3;

// The query that a statement is, or that its SET STATEMENT runs.
const sql::Query* query_in(const sql::Statement& statement) {
  const auto* const setting = std::get_if<sql::Setting>(&statement.node);
  return setting != nullptr && setting->statement ? query_in(*setting->statement)
                                                  : std::get_if<sql::Query>(&statement.node);
}

// The server counts only the rows of the statement's own target. A cascade needs one of those, but a trigger, a rule or
// a function may write without any. A table with history gets a new row even from an update that changes no value. A
// row that leaves one partition is not counted if a trigger keeps it out of the next.
bool counts_its_changes(const sql::Query& query, const Findings& findings) {
  const auto* const write = std::get_if<sql::Write>(&query.body);
  // MariaDB sends no count with RETURNING.
  return write != nullptr && (findings.engine == Engine::postgres || write->returning.empty()) && query.with.empty() &&
         !findings.code_writes && !findings.writes_anywhere && !findings.plan.change &&
         std::ranges::none_of(findings.written, [&](const auto& entry) {
           return entry.first->keeps_history || (!write->assignments.empty() && !entry.first->parents.empty()) ||
                  !entry.first->rules.empty();
         });
}

// For a text that is one statement, while its tree lives.
void inspect_statement(const sql::Statement& statement, const sql::Tokens& tokens, Reach& reach, RowKeys& keys) {
  Plan& plan = reach.findings.plan;
  const sql::Query* const query = query_in(statement);
  if (query == nullptr) return;
  reach.findings.is_one_query = true;
  plan.is_read = !reach.findings.modifies;
  if (plan.is_read) plan.row_order = row_order_of(*query);
  plan.is_plain_write = reach.findings.modifies && !tokens.has(sql::TokenKind::parameter);
  if (plan.is_read && reach.mysql()) note_shown_rows(*query, plan);
  if (plan.is_read) plan.unindexed_filters = unindexed_filters(*query, reach);
  plan.counts_its_changes = tokens.doubtful_gates() == 0 && counts_its_changes(*query, reach.findings);
  // Otherwise its literals are not those of `sql::scan`.
  if (tokens.has_gates() || tokens.abridged()) return;
  list_plain_constants(reach.findings.constants, keys);
  if (plan.is_read) prove_reads(reach, *query, keys);
}

// Returns false if some reading of the text cannot be followed.
bool run_every_reading(std::string_view text, const sql::Tokens& tokens, Reach& reach, RowKeys& keys) {
  if (tokens.doubtful_gates() > most_doubtful_gates) return false;
  const Code code{.syntax = reach.context.syntax, .path = reach.context.search_path};
  if (const catalog::Schema* schema = reach.context.schema) {
    for (const std::string& call : schema->implicit_casts)
      reach.queue({call, sql::Body::expressions, {.origin = Origin::expression}});
  }
  if (!analyse_script(tokens, reach, code,
                      [&](const sql::Statement& only) { inspect_statement(only, tokens, reach, keys); }))
    return false;
  for (unsigned skipped = 1; skipped < (1U << tokens.doubtful_gates()); ++skipped) {
    if (!analyse_script(sql::Tokens(text, tokens.syntax(), skipped), reach, code)) return false;
  }
  return true;
}

void judge_read(std::string_view text, Reach& reach) {
  Findings& findings = reach.findings;
  Plan& plan = findings.plan;
  const auto table = std::ranges::find_if(findings.read, [](const auto* each) { return is_cacheable(*each); });
  if (table == findings.read.end()) {
    findings.bypass(Reason::no_table);
    plan.obstacle.reads_no_table = true;
  } else if (reach.mysql()) {
    const catalog::Name& name = (*table)->name;
    plan.snapshot_table = catalog::enclosed(name.schema, '`') + '.' + catalog::enclosed(name.name, '`');
  }
  if (reach.context.schema == nullptr) findings.bypass(Reason::catalog_unavailable);
  if (findings.modifies && (plan.bypass == Reason::none || plan.bypass == Reason::volatile_value))
    findings.bypass(Reason::side_effect);
  plan.is_read &= !findings.modifies && plan.bypass != Reason::several_statements && plan.bypass != Reason::not_a_read;
  FoundRows& found_rows = plan.effects.found_rows;
  if (!plan.is_read && found_rows == FoundRows::shown) found_rows = FoundRows::unknown;
  // A hit could not leave the right count.
  if (plan.is_read && found_rows == FoundRows::unknown && plan.bypass == Reason::none)
    findings.bypass(Reason::side_effect);
  if (plan.is_read && text.size() > sql::longest_keyed_text) findings.bypass(Reason::statement_too_large);
  if (!plan.is_read || reach.context.schema == nullptr) return;
  make_set(findings.rested_on);
  plan.schema_hash = fingerprint(*reach.context.schema, findings.rested_on);
}

void judge_session_statement(const sql::Tokens& tokens, Findings& findings) {
  constexpr std::size_t most_tokens = 1024;
  Plan& plan = findings.plan;
  const bool does_more = !plan.tables.empty() || !plan.user_code.empty() || findings.modifies || plan.change ||
                         plan.effects.pins.any() || plan.effects.hides_isolation;
  if (does_more || tokens.size() > most_tokens || tokens.doubtful_gates() > 0) return;
  plan.session = read_session_statement(tokens);
  plan.bound_to_literals |=
      plan.session.kind == SessionStatement::Kind::state_read ||
      (!plan.session.assignments.empty() && (tokens.has(sql::TokenKind::string) || tokens.has(sql::TokenKind::number)));
}

void judge_effects(Reach& reach) {
  Findings& findings = reach.findings;
  Effects& effects = findings.plan.effects;
  effects.temporaries = reach.temporaries.made();
  effects.mixes_plans = effects.leaves_plans &&
                        (findings.changes_meaning || (findings.sets_inside_routine && findings.routines_entered > 1));
  // Its plans are made under the state that it finds.
  findings.plan.wants_state |= effects.leaves_plans && !reach.context.search_path;
  // When CREATE TABLE ... SELECT fails, MariaDB commits what its functions have written.
  if (reach.mysql() && findings.plan.change && !findings.plan.user_code.empty() && !findings.written.empty())
    findings.weaken(Atomicity::partial);
  // A cursor's query goes on at each FETCH, so the state may change at any time until the transaction ends.
  if (findings.defers_query && effects.state != StateChange::none)
    effects.state == StateChange::custom ? findings.write_something() : findings.write_anywhere();
}

}  // namespace

Plan analyse(std::string_view text, const Context& context) {
  const sql::Tokens tokens(text, context.syntax);
  Reach reach(context);
  Findings& findings = reach.findings;
  Plan& plan = findings.plan;
  sql::Digest digest = sql::digest_of(tokens);
  plan.digest = digest.hash;
  plan.digest_text = std::move(digest.text);
  plan.proxysql_text = sql::proxysql_text(tokens, sql::longest_digest_text);
  plan.has_string_literals = tokens.has(sql::TokenKind::string);
  plan.wants_state = tokens.has(sql::TokenKind::ambiguous);
  findings.hides_literals = tokens.abridged();
  RowKeys keys;
  if (run_every_reading(text, tokens, reach, keys)) {
    judge_read(text, reach);
    judge_session_statement(tokens, findings);
  } else {
    findings.not_understood(text);
    plan.is_read = plan.is_plain_write = plan.counts_its_changes = false;
    plan.bound_to_literals = true;
    plan.wants_state |=
        context.syntax.encoding == sql::Encoding::unsafe || context.syntax.double_quotes == sql::DoubleQuotes::unknown;
  }
  judge_effects(reach);
  plan.row_keys = finish_row_keys(reach, std::move(keys));
  return std::move(findings).finish();
}

Plan opaque_plan(Engine engine, Reason reason) {
  Findings findings(engine);
  findings.not_understood({});
  findings.plan.bypass = reason;
  findings.plan.effects.mixes_plans = findings.plan.effects.leaves_plans;
  findings.plan.digest_text = findings.plan.proxysql_text = "...";
  findings.plan.digest = protocol::hash(findings.plan.digest_text);
  return std::move(findings).finish();
}

}  // namespace cistern::analysis
