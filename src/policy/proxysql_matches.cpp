#include "policy/proxysql_matches.hpp"

#include "protocol/hash.hpp"
#include "sql/digest.hpp"

namespace cistern::policy {

std::string proxysql_text_of(const Statement& statement) {
  return sql::proxysql_text(sql::Tokens(statement.text, statement.syntax), sql::longest_keyed_text);
}

std::uint64_t ProxysqlMatches::of(const Statement& statement, const rules::RuleSet& rules) {
  constexpr std::size_t slot_count = 4096;
  if (statement.text.size() > sql::longest_keyed_text) return 0;
  std::uint64_t text = protocol::hash(statement.scan.shape, static_cast<unsigned>(statement.syntax.double_quotes));
  std::size_t done = 0;
  for (const sql::Literal& literal : statement.scan.literals) {
    text = protocol::hash(statement.text.substr(done, literal.offset - done), text);
    done = literal.offset + literal.size;
  }
  text = protocol::hash(statement.text.substr(done), text);
  known_.resize(slot_count);
  Known& known = known_[text % slot_count];
  if (known.text != text) known = {text, rules.proxysql_matches(proxysql_text_of(statement))};
  return known.matches;
}

}  // namespace cistern::policy
