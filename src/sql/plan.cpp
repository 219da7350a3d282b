#include "sql/plan.hpp"

#include "protocol/hash.hpp"
#include "sql/digest.hpp"
#include "sql/filters.hpp"
#include "sql/fingerprint.hpp"
#include "sql/found_rows.hpp"
#include "sql/row_proofs.hpp"
#include "sql/statements.hpp"

namespace cistern::sql {
namespace {

// The text is read once for each choice of which of its executable comments run.
constexpr std::size_t most_doubtful_gates = 3;

void note_tokens(const Tokens& tokens, Plan& plan) {
  for (std::size_t at = 0; at < tokens.all().end; ++at) {
    plan.has_string_literals |= tokens.kind(at) == TokenKind::string;
    plan.wants_state |= tokens.kind(at) == TokenKind::ambiguous;
  }
}

// Returns false if some reading of the text cannot be followed.
bool run_every_reading(std::string_view text, const Tokens& tokens, Reach& reach) {
  if (!tokens.readable() || tokens.doubtful_gates() > most_doubtful_gates) return false;
  const Scope scope{reach.context().search_path};
  Interpreter interpreter(reach);
  interpreter.run(tokens, scope, tokens.doubtful_gates() == 0);
  for (unsigned skipped = 1; skipped < (1U << tokens.doubtful_gates()); ++skipped) {
    const Tokens reading(text, tokens.syntax(), skipped);
    if (!reading.readable()) return false;
    interpreter.run(reading, scope, false);
  }
  return true;
}

bool is_plain_write(const Tokens& tokens, Range statement) {
  for (std::size_t at = statement.begin; at < statement.end; ++at) {
    if (tokens.kind(at) == TokenKind::parameter) return false;
  }
  return tokens.is_any(statement.begin, {"insert", "update", "delete", "merge", "with", "select"});
}

void judge_read(const Context& context, Findings& findings) {
  const bool has_table =
      std::ranges::any_of(findings.read, [](const auto& entry) { return is_cacheable(*entry.first); });
  if (!has_table) findings.bypass(Reason::no_table);
  if (context.schema == nullptr) findings.bypass(Reason::catalog_unavailable);
  const Reason reason = findings.plan.bypass;
  if (findings.modifies && (reason == Reason::none || reason == Reason::volatile_value))
    findings.bypass(Reason::side_effect);
}

}  // namespace

Plan analyse(std::string_view text, const Context& context) {
  const Tokens tokens(text, context.syntax);
  Findings findings(context.syntax.engine);
  Reach reach(context, findings);
  set_digest(tokens, findings.plan);
  note_tokens(tokens, findings.plan);
  if (!run_every_reading(text, tokens, reach)) {
    not_understood(text, findings);
    findings.plan.bound_to_literals = true;
    findings.plan.wants_state |=
        context.syntax.encoding == Encoding::unsafe || context.syntax.double_quotes == DoubleQuotes::unknown;
    return std::move(findings).finish();
  }
  judge_read(context, findings);
  const std::vector<Range> statements = split_statements(tokens);
  const bool single = statements.size() == 1;
  findings.plan.is_read = single && is_query(tokens, statements.front().begin) && !findings.modifies &&
                          findings.plan.bypass != Reason::several_statements;
  findings.plan.is_plain_write = single && findings.modifies && is_plain_write(tokens, statements.front());
  note_found_rows(tokens, findings.plan);
  const Statement only{tokens, single ? statements.front() : Range{}, {context.search_path}};
  findings.plan.row_keys = prove_rows(reach, single && !tokens.has_gates() ? &only : nullptr);
  if (findings.plan.is_read) findings.plan.unindexed_filters = unindexed_filters(only, reach.names());
  if (findings.plan.is_read && context.schema != nullptr) {
    make_set(findings.rested_on);
    findings.plan.schema_hash = fingerprint(*context.schema, findings.rested_on);
  }
  return std::move(findings).finish();
}

Plan opaque_plan(Engine engine, Reason reason) {
  Findings findings(engine);
  not_understood({}, findings);
  findings.plan.bypass = reason;
  findings.plan.digest_text = "...";
  findings.plan.digest = protocol::hash(findings.plan.digest_text);
  if (engine == Engine::mysql) findings.change_state(StateChange::unknowable);
  return std::move(findings).finish();
}

}  // namespace cistern::sql
