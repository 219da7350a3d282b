#include "web/api.hpp"

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <sstream>

#include "rules/fields.hpp"

namespace cistern::web {
namespace {

namespace json = boost::json;
using rules::Mistake;

constexpr std::int64_t page_size = 50;

json::array to_json(const admin::Result& result) {
  json::array rows;
  for (const admin::Row& row : result.rows) {
    json::object& object = rows.emplace_back(json::object()).as_object();
    for (std::size_t index = 0; index < row.size(); ++index) {
      json::value& value = object[result.columns[index].name];
      std::visit(
          [&]<typename Cell>(const Cell& cell) {
            if constexpr (!std::is_same_v<Cell, std::monostate>) value = cell;
          },
          row[index]);
    }
  }
  return rows;
}

// A request's JSON object, whose keys have been checked.
class Body {
 public:
  Body(const std::string& text, std::span<const std::string_view> keys) {
    json::error_code error;
    json::value parsed = json::parse(text, error);
    if (!parsed.is_object()) throw Mistake("send a JSON object");
    object_ = std::move(parsed.get_object());
    for (const auto& member : object_) {
      const std::string_view key = member.key();
      if (std::ranges::count(keys, key) == 0) throw Mistake(rules::unknown("key", key, keys));
    }
  }

  [[nodiscard]] bool has(std::string_view key) const { return object_.contains(key); }

  [[nodiscard]] admin::Cell cell(std::string_view key) const {
    const json::value* const value = object_.if_contains(key);
    if (value == nullptr || value->is_null()) return {};
    if (value->is_bool()) return admin::number(value->get_bool());
    if (value->is_int64()) return value->get_int64();
    if (value->is_double()) return value->get_double();
    if (value->is_string()) return std::string(value->get_string());
    throw Mistake(std::string(key) + ": send one value, with a list as text");
  }

  [[nodiscard]] std::string text(std::string_view key) const {
    admin::Cell value = cell(key);
    if (auto* const found = std::get_if<std::string>(&value)) return std::move(*found);
    throw Mistake("send " + rules::quote(key) + " as text");
  }

 private:
  json::object object_;
};

// The console's warning, if it has one, is the second line.
Response done(const admin::Result& result) {
  return {200, "Done.\n" + (result.warning.empty() ? std::string() : result.warning + '\n')};
}

Response changed_rule(const admin::Result& result) {
  return result.affected > 0 ? done(result) : Response{404, "There is no such rule.\n"};
}

std::vector<std::string_view> rule_columns() {
  std::vector<std::string_view> keys{"position"};
  for (const rules::Field& field : rules::fields()) keys.push_back(field.key);
  return keys;
}

Response add_rule(admin::Console& console, const std::string& text) {
  const Body body(text, rule_columns());
  const std::string name = body.text("name");
  if (!console.execute("SELECT 1 FROM rules WHERE name = ?", admin::Row{name}).rows.empty())
    throw Mistake("there is a rule named " + rules::quote(name) + " already");
  std::vector<std::string> columns;
  admin::Row values;
  for (const std::string_view key : rule_columns()) {
    columns.push_back('"' + std::string(key) + '"');
    values.push_back(body.cell(key));
  }
  return done(console.execute("INSERT INTO rules (" + boost::join(columns, ", ") + ") VALUES (" +
                                  boost::join(std::vector<std::string>(values.size(), "?"), ", ") + ")",
                              values));
}

Response edit_rule(admin::Console& console, const std::string& text) {
  std::vector<std::string_view> keys = rule_columns();
  keys.emplace_back("new_name");
  const Body body(text, keys);
  std::vector<std::string> assignments;
  admin::Row values;
  for (const std::string_view key : keys) {
    if (key == "name" || !body.has(key)) continue;
    assignments.push_back('"' + std::string(key == "new_name" ? "name" : key) + "\" = ?");
    values.push_back(body.cell(key));
  }
  if (values.empty()) throw Mistake(R"(send the name and what to change, as in {"name": "RULE", "enabled": false})");
  values.emplace_back(body.text("name"));
  return changed_rule(
      console.execute("UPDATE rules SET " + boost::join(assignments, ", ") + " WHERE name = ?", values));
}

Response remove_rule(admin::Console& console, const std::string& text) {
  const Body body(text, std::array<std::string_view, 1>{"name"});
  return changed_rule(console.execute("DELETE FROM rules WHERE name = ?", admin::Row{body.text("name")}));
}

Response cache_digest(admin::Console& console, const std::string& text) {
  const Body body(text, std::array<std::string_view, 1>{"digest"});
  return done(console.execute("CACHE DIGEST ?", admin::Row{body.text("digest")}));
}

Response follow_advice(admin::Console& console, const std::string& text) {
  const std::string statement = Body(text, std::array<std::string_view, 1>{"statement"}).text("statement");
  if (console.execute("SELECT 1 FROM advice WHERE run_on = 'console' AND statement = ?", admin::Row{statement})
          .rows.empty())
    return {404, "That is no longer advised.\n"};
  return done(console.execute(statement));
}

Response save_rules(admin::Console& console, const std::string& /*text*/) {
  return done(console.execute("SAVE RULES"));
}

// Every word of the search must be found, in any letter case.
Response list_digests(admin::Console& console, const std::string& text) {
  constexpr std::array<std::string_view, 7> sorts{"calls",       "hit_rate", "misses",     "saved_ms",
                                                  "database_ms", "user",     "digest_text"};
  constexpr std::size_t max_words = 20;
  const Body body(text, std::array<std::string_view, 4>{"search", "sort", "ascending", "offset"});
  const std::string sort = body.has("sort") ? body.text("sort") : "calls";
  if (std::ranges::count(sorts, sort) == 0) throw Mistake(rules::unknown("sort", sort, sorts));
  std::string query = "SELECT *, count(*) OVER () AS found FROM digests WHERE true";
  admin::Row values;
  std::istringstream words(admin::to_text(body.cell("search")));
  for (std::string word; values.size() < max_words && words >> word;) {
    query += " AND instr(lower(printf('%s %s %s %s %s', digest_text, digest, user, database, rule)), lower(?))";
    values.emplace_back(word);
  }
  const admin::Cell offset = admin::fit(body.cell("offset"), {"offset", admin::Type::integer});
  values.insert(values.end(), {page_size, admin::is_null(offset) ? admin::number(0) : offset});
  query += " ORDER BY " + sort + (body.cell("ascending") == admin::number(1) ? "" : " DESC") +
           ", digest, backend, database, user LIMIT ? OFFSET ?";
  return json_response(to_json(console.execute(query, values)));
}

Response show_digest(admin::Console& console, const std::string& text) {
  const Body body(text, std::array<std::string_view, 4>{"digest", "backend", "database", "user"});
  const admin::Row key{body.cell("digest"), body.cell("backend"), body.cell("database"), body.cell("user")};
  json::object tables;
  for (const std::string table : {"digests", "bypasses", "evictions", "mismatches"}) {
    tables[table] = to_json(console.execute(
        "SELECT * FROM " + table + " WHERE digest IS ? AND backend IS ? AND database IS ? AND user IS ?", key));
  }
  return json_response(tables);
}

struct Route {
  std::string_view method;
  std::string_view path;
  Response (*answer)(admin::Console& console, const std::string& body);
};

constexpr std::array routes{
    Route{"POST", "/api/digests", list_digests}, Route{"POST", "/api/digest", show_digest},
    Route{"POST", "/api/rules", add_rule},       Route{"PUT", "/api/rule", edit_rule},
    Route{"DELETE", "/api/rule", remove_rule},   Route{"POST", "/api/cache", cache_digest},
    Route{"POST", "/api/advice", follow_advice}, Route{"POST", "/api/save", save_rules},
};

}  // namespace

Response json_response(const json::value& value) { return {200, json::serialize(value), "application/json"}; }

json::object read_state(admin::Console& console) {
  constexpr std::array<std::pair<const char*, const char*>, 9> queries{{
      {"cache", "SELECT * FROM cache"},
      {"savings", "SELECT * FROM savings"},
      {"status", "SELECT * FROM status"},
      {"backends", "SELECT * FROM backends"},
      {"members", "SELECT * FROM members"},
      {"advice", "SELECT * FROM advice"},
      {"rules",
       "SELECT rules.*, calls, hit_rate, verified, unsaved FROM rules LEFT JOIN rule_stats USING (name) ORDER BY "
       "position"},
      {"digests", "SELECT * FROM digests ORDER BY database_ms + saved_ms DESC LIMIT 15"},
      {"bypasses", "SELECT * FROM bypasses WHERE reason <> 'not_a_read' ORDER BY calls DESC LIMIT 15"},
  }};
  json::object state;
  for (const auto& [name, query] : queries) state[name] = to_json(console.execute(query));
  return state;
}

Response call(admin::Console& console, const Request& request) {
  for (const Route& route : routes) {
    if (route.method == request.method && route.path == request.path) return route.answer(console, request.body);
  }
  return {404, "There is no such route.\n"};
}

}  // namespace cistern::web
