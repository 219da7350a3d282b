#include "session/postgres/carried_sequences.hpp"

#include <algorithm>
#include <sstream>

#include "protocol/crypto.hpp"
#include "sql/edits.hpp"
#include "sql/tokens.hpp"

namespace cistern::session::postgres {
namespace {

constexpr std::size_t max_sequences = 256;

bool is_name(const std::string& sequence) { return sequence.find_first_not_of("0123456789") != std::string::npos; }

std::string regclass(const std::string& name) {
  if (!is_name(name)) return '\'' + name + "'::pg_catalog.regclass";
  return "pg_catalog.convert_from(pg_catalog.decode('" + protocol::to_hex(name) +
         "', 'hex'), 'UTF8')::pg_catalog.regclass";
}

std::string bigint(std::int64_t value) { return '\'' + std::to_string(value) + "'::pg_catalog.int8"; }

// Each function fails if it has no value, and only a routine can go on after that. Its notice is `kept`, `gone` or the
// last value, and then each sequence's number and value.
std::string save_query(const std::set<std::string>& sequences) {
  const auto attempt = [](const std::string& statement) {
    return " BEGIN " + statement +
           "v := pg_catalog.concat_ws(' ', v, s, pg_catalog.currval(s)); EXCEPTION WHEN OTHERS THEN END;";
  };
  std::string query =
      "DO $$ DECLARE v pg_catalog.text := 'kept'; s pg_catalog.oid; BEGIN BEGIN v := pg_catalog.lastval(); EXCEPTION "
      "WHEN object_not_in_prerequisite_state THEN WHEN OTHERS THEN v := 'gone'; END;";
  if (sequences.contains("")) {
    query += " FOR s IN SELECT oid FROM pg_catalog.pg_class WHERE relkind OPERATOR(pg_catalog.=) 'S' LOOP" +
             attempt("") + " END LOOP;";
  } else {
    for (const std::string& name : sequences) query += attempt("s := " + regclass(name) + "; ");
  }
  return query + " RAISE INFO '%', v; END $$";
}

// Where a call of one of the server's own functions begins, if this token is its name.
std::optional<std::size_t> start_of_call(const sql::Tokens& tokens, std::size_t at, std::string_view name) {
  if (!tokens.is_name(at) || tokens.name(at) != name || !tokens.is(at + 1, "(")) return std::nullopt;
  const bool is_qualified = tokens.is(at - 1, ".");
  if (is_qualified && tokens.name(at - 2) != "pg_catalog") return std::nullopt;
  const std::size_t start = is_qualified ? at - 2 : at;
  // A subquery could not stand there without an alias.
  const bool is_source = tokens.is_any(start - 1, {"from", "join"}) && !tokens.is(start - 2, "distinct");
  return is_source ? std::nullopt : std::optional(start);
}

}  // namespace

bool CarriedSequences::set_up(const Statement& statement) {
  const analysis::Plan& plan = statement.planned->plan;
  const analysis::Effects& effects = plan.effects;
  if (!effects.reads_last_id && !effects.private_view && effects.sequences.empty() && plan.table_writes.empty() &&
      !plan.change)
    return true;
  if (has_values_of_others()) pipeline_.run({.text = "DISCARD SEQUENCES"});
  claim_connection();

  if (!effects.reads_last_id || (!last_value_ && current_values_.empty())) return true;
  if (save() || is_saving_) return false;
  substitute_ = with_values(statement);
  return true;
}

void CarriedSequences::sent(const analysis::Plan& plan) {
  const analysis::Effects& effects = plan.effects;
  moved_.insert(effects.sequences.begin(), effects.sequences.end());
  // A name may come to mean another sequence, and a new column may take values.
  const bool loses_names = effects.state != analysis::StateChange::none && std::ranges::any_of(moved_, is_name);
  if (loses_names || plan.change || moved_.size() > max_sequences) moved_ = {""};
  // A cursor or a deferred trigger may move them again, under a statement that does not show it.
  are_unsaved_ = !moved_.empty();
}

void CarriedSequences::ran(const analysis::Effects& effects) {
  if (effects.discards_sequences) forget_values();
}

void CarriedSequences::any_may_have_moved() {
  // Nothing tells its own values from theirs.
  if (has_values_of_others()) return forget_values();
  claim_connection();
  moved_ = {""};
  are_unsaved_ = true;
}

// What the connection has from another checkout is another client's, or out of date.
bool CarriedSequences::has_values_of_others() const {
  const std::uint64_t last_use = lease_.connection().sequence_checkout;
  return last_use != 0 && last_use != checkout_;
}

void CarriedSequences::claim_connection() {
  pool::PooledConnection& connection = lease_.connection();
  connection.sequence_checkout = checkout_ = connection.last_checkout;
}

void CarriedSequences::forget_values() {
  last_value_.reset();
  current_values_.clear();
}

bool CarriedSequences::save() {
  if (!std::exchange(are_unsaved_, false)) return false;
  is_saving_ = true;
  pipeline_.run({.text = save_query(moved_), .done = [this](const auto& result) { keep(result); }});
  pipeline_.drain();
  return true;
}

// What is forgotten makes the call fail, which is better than an older value.
void CarriedSequences::keep(const pool::InternalResult& result) {
  is_saving_ = false;
  std::istringstream words(result.notice);
  std::string last;
  if (!(words >> last) || last == "gone") last_value_.reset();
  if (!result.succeeded || current_values_.size() >= max_sequences) current_values_.clear();
  if (!last.empty() && last != "gone" && last != "kept") last_value_ = std::strtoll(last.c_str(), nullptr, 10);
  const std::optional<std::int64_t> before = last_value_;
  const auto holds_last = [&](const auto& each) { return each.second == before; };
  const bool is_ambiguous = std::ranges::count_if(current_values_, holds_last) > 1;
  for (std::pair<std::uint32_t, std::int64_t> each; words >> each.first >> each.second;) {
    const auto [known, is_new] = current_values_.insert(each);
    // setval() changes lastval() too, if its sequence is the last that was used.
    if (last == "kept" && !is_new && holds_last(*known) && each.second != before)
      last_value_ = is_ambiguous ? std::nullopt : std::optional(each.second);
    known->second = each.second;
  }
}

// A call is left alone where the statement may move its sequence first. The connection then has the client's new value,
// or none.
std::optional<std::string> CarriedSequences::with_values(const Statement& statement) const {
  const analysis::Plan& plan = statement.planned->plan;
  const std::vector<std::string>& moved = plan.effects.sequences;
  const sql::Tokens tokens(statement.text, statement.syntax);
  if (plan.change || plan.effects.discards_sequences || tokens.abridged() || std::ranges::count(moved, "") > 0)
    return std::nullopt;
  std::vector<sql::Edit> edits;
  bool is_query = false;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (at == 0 || tokens.is(at - 1, ";"))
      is_query = tokens.is_any(at, {"(", "delete", "insert", "merge", "select", "update", "values", "with"});
    if (!is_query) continue;
    // A subquery of one column gives it its own column's name.
    if (const auto start = start_of_call(tokens, at, "lastval"); start && last_value_ && moved.empty())
      edits.push_back({tokens.text(*start, tokens.after(at + 1)), "(SELECT " + bigint(*last_value_) + " AS lastval)"});
    if (const auto start = start_of_call(tokens, at, "currval"); start && !current_values_.empty()) {
      edits.push_back(
          {tokens.text(*start, at + 2), "(SELECT " + choice_of_value(moved) + " AS currval FROM (SELECT ("});
      edits.push_back(
          {tokens.text(tokens.after(at + 1) - 1), ")::pg_catalog.regclass::pg_catalog.oid AS s) AS given)"});
    }
  }
  return edits.empty() ? std::nullopt : std::optional(sql::apply_edits(statement.text, std::move(edits)));
}

std::string CarriedSequences::choice_of_value(const std::vector<std::string>& moved) const {
  const std::string from_server = "pg_catalog.currval(s)";
  std::string choice = "CASE s";
  for (const std::string& name : moved) choice += " WHEN " + regclass(name) + " THEN " + from_server;
  for (const auto& [sequence, value] : current_values_)
    choice += " WHEN '" + std::to_string(sequence) + "' THEN " + bigint(value);
  return choice + " ELSE " + from_server + " END";
}

}  // namespace cistern::session::postgres
