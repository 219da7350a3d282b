#include "session/mysql/substitution.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "protocol/mysql/packets.hpp"
#include "sql/edits.hpp"
#include "sql/tokens.hpp"
#include "sql/words.hpp"

namespace cistern::session::mysql {
namespace {

std::string unsigned_number(std::uint64_t value) { return "CAST(" + std::to_string(value) + " AS UNSIGNED)"; }

std::optional<std::string> value_of_variable(std::string_view spelled, const OwnValues& values) {
  if (!spelled.starts_with("@@")) return std::nullopt;
  std::string name = sql::folded(spelled.substr(spelled.find_last_of("@.") + 1));
  std::erase(name, '`');
  if (name == "warning_count" && values.conditions) return unsigned_number(values.conditions->all);
  if (name == "error_count" && values.conditions) return unsigned_number(values.conditions->errors);
  if (name != "last_gtid" || !values.last_gtid) return std::nullopt;
  return values.last_gtid->empty() ? "SPACE(0)" : '\'' + *values.last_gtid + '\'';
}

// The servers define SHOW COUNT(*) as this.
std::optional<Substitution> count_of_conditions(const sql::Tokens& tokens, const OwnValues& values) {
  const std::string name = tokens.is(5, "errors") ? "@@session.error_count" : "@@session.warning_count";
  const std::optional<std::string> value = value_of_variable(name, values);
  if (!tokens.is(1, "count") || !value) return std::nullopt;
  return Substitution{"SELECT IF(0, " + name + ", " + *value + ") AS `" + name + '`'};
}

}  // namespace

std::optional<Substitution> Substitution::make(const policy::Statement& statement, const OwnValues& values) {
  const analysis::Plan& plan = statement.planned->plan;
  const sql::Tokens tokens(statement.text, statement.syntax);
  if (plan.effects.hides_reads || plan.change || tokens.abridged()) return std::nullopt;
  if (plan.effects.shows_warnings) return count_of_conditions(tokens, values);

  Substitution result;
  std::vector<sql::Edit> edits;
  bool is_first_statement = true;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    is_first_statement &= !tokens.is(at, ";");
    const bool counts_rows = values.row_count && is_first_statement && tokens.is_name(at) &&
                             sql::folded(tokens.name(at)) == "row_count" && tokens.is(at + 1, "(") &&
                             !tokens.is(at - 1, ".");
    const auto value = counts_rows ? std::to_string(*values.row_count) : value_of_variable(tokens.word(at), values);
    if (!value) continue;
    // The statements before it may have changed the value, or left it.
    if (!is_first_statement) return std::nullopt;
    // The original stays in it, so that the column keeps its type.
    const std::string_view original = tokens.text(at, counts_rows ? tokens.after(at + 1) : at + 1);
    edits.push_back({original, "(IF(0," + std::string(original) + ',' + *value + "))"});
    result.originals.emplace_back(edits.back().new_text, original);
  }
  if (edits.empty()) return std::nullopt;
  result.text = sql::apply_edits(statement.text, std::move(edits));
  return result;
}

std::string Substitution::restore_name(std::string_view column) const {
  std::string name(protocol::mysql::decode_column(column).name);
  for (const auto& [piece, original] : originals) boost::replace_all(name, piece, original);
  return protocol::mysql::rename_column(column, name);
}

}  // namespace cistern::session::mysql
