#include "analysis/session_statement.hpp"

#include <algorithm>

#include "sql/literals.hpp"
#include "sql/parser.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using SessionKind = SessionStatement::Kind;
using Operand = SessionStatement::Operand;

// MySQL's that nothing but SET, USE and a restart can change, and that act only on later statements.
bool is_steady_variable(std::string_view spelled) {
  static const sql::WordSet names(
      "auto_increment_increment auto_increment_offset autocommit default_storage_engine default_week_format "
      "div_precision_increment foreign_key_checks group_concat_max_len init_connect lc_messages lc_time_names license "
      "lower_case_table_names max_allowed_packet max_execution_time max_join_size max_sort_length max_statement_time "
      "names net_buffer_length optimizer_search_depth optimizer_switch performance_schema query_cache_type "
      "session_track_schema sort_buffer_size sql_auto_is_null sql_big_selects sql_mode "
      "sql_notes sql_quote_show_create sql_safe_updates sql_select_limit sql_warnings system_time_zone time_zone "
      "transaction_isolation transaction_read_only tx_isolation tx_read_only unique_checks version version_comment");
  static const sql::WordSet timeouts(
      "idle_readonly_transaction_timeout idle_transaction_timeout idle_write_transaction_timeout "
      "innodb_lock_wait_timeout interactive_timeout lock_wait_timeout net_read_timeout net_write_timeout wait_timeout");
  const std::string folded = sql::folded(spelled);
  std::string_view name = folded;
  for (const std::string_view start : {"@@", "session.", "local."})
    name.remove_prefix(name.starts_with(start) ? start.size() : 0);
  if (name.find_first_of("@.") != std::string_view::npos) return false;
  return names.contains(name) || timeouts.contains(name) || name.starts_with("character_set_") ||
         name.starts_with("collation_");
}

// Clients ask for the others to find out whether the server is still writable, or they differ between transactions.
bool is_steady_parameter(std::string_view name) {
  return !sql::one_of(name, {"all", "application_name", "constraints", "in_hot_standby", "seed"}) &&
         !name.ends_with("read_only") && !name.starts_with("transaction_");
}

bool is_own_call(const sql::Expression& call, std::initializer_list<std::string_view> names) {
  return call.kind == sql::Expression::Kind::call && sql::one_of(call.name.qualifier, {"", "pg_catalog"}) &&
         sql::one_of(sql::folded(call.name.name), names);
}

Operand read_operand(const sql::Expression& given, const sql::Syntax& syntax) {
  using Kind = sql::Expression::Kind;
  const sql::Expression& value = given.is(Kind::cast, "text") ? given.operands.front() : given;
  if (value.kind == Kind::parameter) return {.kind = Operand::Kind::parameter, .parameter = value.ordinal};
  if (value.is(Kind::constant, "default")) return {Operand::Kind::default_value};
  // After another prefix it is of another type.
  const bool is_text = value.kind == Kind::string && value.text.find_first_of("'$eE") == 0;
  std::optional<std::string> text = is_text ? sql::string_value(value.text, syntax) : std::nullopt;
  if (text && text->find('\0') != std::string::npos) return {};
  // The server prints any other number in its own way.
  const bool is_plain_integer = value.kind == Kind::number && value.text.size() < 10 &&
                                value.text.find_first_not_of("0123456789") == std::string_view::npos &&
                                (value.text == "0" || !value.text.starts_with('0'));
  if (is_plain_integer) text = value.text;
  return text ? Operand{Operand::Kind::constant, std::move(*text)} : Operand();
}

// Null unless the query is a list of values and nothing else.
const std::vector<sql::Output>* bare_outputs(const sql::Query& query) {
  const auto* const select = std::get_if<sql::Select>(&query.body);
  const auto is_one = [](const sql::Expression& limit) { return limit.text == "1"; };
  const bool is_bare = select != nullptr && select->from.empty() && !select->where && select->grouping.empty() &&
                       !select->merges_rows && !select->counts_found_rows && !select->refuses_cache &&
                       query.with.empty() && query.order.empty() && std::ranges::all_of(query.limits, is_one) &&
                       !query.offset && !query.into && !query.locks_rows && !select->outputs.empty();
  return is_bare ? &select->outputs : nullptr;
}

class SessionReader {
 public:
  explicit SessionReader(const sql::Tokens& tokens) : tokens_(tokens) {}

  SessionKind read(const sql::Statement& statement) {
    if (const auto* control = std::get_if<sql::TransactionControl>(&statement.node)) return read(*control);
    if (const auto* setting = std::get_if<sql::Setting>(&statement.node)) return read(*setting);
    if (const auto* command = std::get_if<sql::Command>(&statement.node)) return read(*command);
    const auto* const query = std::get_if<sql::Query>(&statement.node);
    const auto* const outputs = query != nullptr ? bare_outputs(*query) : nullptr;
    return outputs != nullptr ? read(*outputs) : SessionKind::other;
  }

  SessionStatement result;

 private:
  static SessionKind when(bool holds, SessionKind kind) { return holds ? kind : SessionKind::other; }
  [[nodiscard]] bool has_word(std::string_view word) const {
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      if (tokens_.is(at, word)) return true;
    }
    return false;
  }

  SessionKind read(const sql::TransactionControl& control) {
    using enum sql::TransactionControl::Verb;
    if (control.takes_snapshot || control.chains || !control.id.empty()) return SessionKind::other;
    result.access = control.access;
    if (control.verb == commit || control.verb == rollback) return when(!has_word("release"), SessionKind::end);
    if (control.verb == set) return when(!tokens_.mysql(), SessionKind::transaction_mode);
    if (control.verb != set_session) return when(control.verb == begin, SessionKind::begin);
    if (!tokens_.mysql())
      result.assignments.emplace_back().name = {Operand::Kind::constant, "default_transaction_isolation"};
    return SessionKind::setting;
  }

  SessionKind read(const sql::Setting& setting) {
    if (tokens_.mysql()) {
      const auto is_steady = [this](const sql::Setting::Item& item) {
        return item.scope != sql::Setting::Scope::global && item.target.name.qualifier.empty() &&
               is_steady_variable(item.target.name.name) && (!item.value || follows_from_state(*item.value));
      };
      return when(!setting.statement && std::ranges::all_of(setting.items, is_steady), SessionKind::setting);
    }
    const sql::Setting::Item& item = setting.items.front();
    const std::string& name = item.target.name.name;
    const Operand value = item.value ? read_operand(*item.value, tokens_.syntax()) : Operand();
    const Operand target{Operand::Kind::constant, name};
    result.assignments.push_back({target, value, item.scope == sql::Setting::Scope::transaction});
    result.lists_all_constants = value.kind == Operand::Kind::constant;
    const bool takes_current = has_word("current");
    return when(!takes_current && (is_steady_parameter(name) || name == "all" || name == "application_name"),
                SessionKind::setting);
  }

  SessionKind read(const sql::Command& command) {
    using enum sql::Command::Verb;
    if (tokens_.mysql()) return when(command.verb == use, SessionKind::setting);
    const std::vector<std::string_view>& words = command.remainder.words;
    if (command.verb == show) {
      const auto is_steady = [](std::string_view word) {
        return is_steady_parameter(word) || word == "transaction_isolation";
      };
      return when(std::ranges::all_of(words, is_steady) && !tokens_.has(sql::TokenKind::quoted) && !has_word("."),
                  SessionKind::state_read);
    }
    const bool releases = (command.verb == close_cursor && words == std::vector<std::string_view>{"all"}) ||
                          (command.verb == unlisten && words.empty() && command.remainder.names.size() == 1 &&
                           command.remainder.names[0].name == "*" && has_word("*"));
    result.releases_objects |= releases;
    return releases ? SessionKind::setting : when(command.verb == deallocate, SessionKind::deallocation);
  }

  SessionKind read(const std::vector<sql::Output>& outputs) {
    const auto all = [&](const auto& holds) { return std::ranges::all_of(outputs, holds, &sql::Output::value); };
    if (outputs.size() == 1 && is_own_call(outputs[0].value, {"found_rows"}))
      return when(tokens_.mysql(), SessionKind::found_rows);
    if (outputs.size() == 1 && is_own_call(outputs[0].value, {"pg_advisory_unlock_all"})) {
      result.releases_objects = true;
      return when(!tokens_.mysql(), SessionKind::setting);
    }
    if (!tokens_.mysql() && is_own_call(outputs[0].value, {"set_config"})) {
      result.returns_values = result.lists_all_constants = true;
      return when(all([this](const sql::Expression& call) { return add_assignment(call); }), SessionKind::setting);
    }
    // A read of constants alone is a health check.
    return when(all([this](const sql::Expression& value) { return follows_from_state(value); }) && names_state_,
                SessionKind::state_read);
  }

  bool add_assignment(const sql::Expression& call) {
    if (!is_own_call(call, {"set_config"}) || call.operands.size() != 3) return false;
    const auto is = [&](std::string_view word) { return call.operands[2].is(sql::Expression::Kind::constant, word); };
    const SessionStatement::Assignment& added = result.assignments.emplace_back(
        SessionStatement::Assignment{read_operand(call.operands[0], tokens_.syntax()),
                                     read_operand(call.operands[1], tokens_.syntax()), is("true")});
    const auto is_given = [](const Operand& each) {
      return each.kind == Operand::Kind::constant || each.kind == Operand::Kind::parameter;
    };
    return (is("true") || is("false")) && is_given(added.name) && is_given(added.value) &&
           !tokens_.has(sql::TokenKind::number);
  }

  bool follows_from_state(const sql::Expression& value) {
    using Kind = sql::Expression::Kind;
    const auto operands_do = [&] {
      return std::ranges::all_of(value.operands, [this](const auto& each) { return follows_from_state(each); });
    };
    if (value.kind == Kind::number || value.kind == Kind::string || value.kind == Kind::constant) return true;
    // Such as ON, or the name of a character set.
    if (value.kind == Kind::column) return tokens_.mysql() && value.name.qualifier.empty();
    if (value.kind == Kind::operation) return tokens_.mysql() && value.name.name != ":=" && operands_do();
    if (is_own_call(value, {"concat", "if", "ifnull", "lower", "replace", "upper"})) return operands_do();
    names_state_ = true;
    if (value.kind == Kind::variable) return value.name.name.starts_with("@@") && is_steady_variable(value.name.name);
    if (value.kind == Kind::keyword)
      return sql::one_of(value.name.name, {"current_catalog", "current_schema", "current_user", "session_user"});
    if (is_own_call(value, {"current_setting"}) && !value.operands.empty()) {
      const Operand name = read_operand(value.operands.front(), tokens_.syntax());
      return name.kind == Operand::Kind::constant && is_steady_parameter(sql::folded(name.constant)) && operands_do();
    }
    // With `true` it shows whether the connection has ever had a temporary table.
    if (is_own_call(value, {"current_schemas"}))
      return value.operands.size() == 1 && value.operands.front().is(Kind::constant, "false");
    return is_own_call(value,
                       {"current_database", "current_schema", "current_user", "database", "schema", "version"}) &&
           operands_do();
  }

  const sql::Tokens& tokens_;
  bool names_state_ = false;
};

}  // namespace

SessionStatement read_session_statement(const sql::Tokens& tokens) {
  SessionReader reader(tokens);
  std::vector<SessionKind> kinds;
  if (!sql::parse_script(tokens,
                         [&](const sql::Statement& statement, bool) { kinds.push_back(reader.read(statement)); }))
    return {};
  SessionStatement& result = reader.result;
  const auto is_setting = [](SessionKind kind) { return kind == SessionKind::setting; };
  if (kinds.size() != 1) {
    if (kinds.empty() || tokens.mysql() || result.returns_values || !std::ranges::all_of(kinds, is_setting)) return {};
    result.lists_all_constants = false;
  }
  result.kind = kinds.front();
  const bool has_unread_parameter = tokens.has(sql::TokenKind::parameter) && !result.returns_values;
  return result.kind == SessionKind::other || has_unread_parameter ? SessionStatement() : std::move(result);
}

bool is_placeholder(std::string_view name, const catalog::Schema& schema) {
  const std::size_t dot = name.find('.');
  if (dot == std::string_view::npos) return false;
  // A library that the server has yet to load has its settings under its extension's name, but for these.
  const std::string_view prefix = name.substr(0, dot);
  return !sql::one_of(prefix, {"auto_explain", "hnsw", "ivfflat", "pg_trgm", "plpgsql"}) &&
         !schema.extensions.contains(prefix) && !schema.setting_prefixes.contains(prefix);
}

}  // namespace cistern::analysis
