// Prints what the parser finds in each statement, for comparison with another parser. The argument is `postgres` or
// `mysql`. Records end in a zero byte, and the facts of one are parted by \1 bytes.
#include <iostream>
#include <set>
#include <string>

#include "sql/parser.hpp"

namespace {

using namespace cistern::sql;

class Description {
 public:
  void add(const Statement& statement) {
    if (const auto* query = std::get_if<Query>(&statement.node)) add(*query);
    if (const auto* command = std::get_if<Command>(&statement.node)) {
      if (command->statement) add(*command->statement);
      for (const Name& table : command->names) note("table", table);
      add(command->expressions);
    }
  }

  std::set<std::string> facts{"parsed"};

 private:
  void note(const std::string& kind, const Name& name) { facts.insert(kind + ' ' + name.qualifier + '.' + name.name); }

  template <typename Node>
  void add(const std::vector<Node>& nodes) {
    for (const Node& node : nodes) add(node);
  }
  template <typename Node>
  void add(const std::optional<Node>& node) {
    if (node) add(*node);
  }
  void add(const std::unique_ptr<Query>& query) {
    if (query) add(*query);
  }

  void add(const Expression& expression) {
    if (expression.kind == Expression::Kind::call) note("call", expression.name);
    add(expression.operands);
    add(expression.query);
  }
  void add(const Output& output) { add(output.value); }
  void add(const CommonTable& table) { add(table.query); }
  void add(const ColumnAssignment& assignment) {
    note("assigns", assignment.column);
    add(assignment.value);
  }
  void add(const Source& source) {
    if (source.kind == Source::Kind::table) note("table", source.name);
    add(source.query);
    add(source.expressions);
    add(source.sides);
  }
  void add(const Select& select) {
    add(select.outputs);
    add(select.from);
    add(select.where);
    add(select.grouping);
  }
  void add(const ValueRows& values) { add(values.rows); }
  void add(const SetOperation& operation) { add(operation.operands); }
  void add(const Write& write) {
    note("writes", write.sources.front().name);
    add(write.sources);
    add(write.rows);
    add(write.assignments);
    add(write.conflict_key);
    add(write.where);
    add(write.returning);
    add(write.others);
  }
  void add(const Query& query) {
    add(query.with);
    std::visit([this](const auto& body) { add(body); }, query.body);
    add(query.order);
    add(query.limits);
    add(query.offset);
  }
};

}  // namespace

int main(int count, char** arguments) {
  const bool is_mysql = count > 1 && std::string(arguments[1]) == "mysql";
  const Syntax syntax =
      is_mysql ? Syntax{cistern::Engine::mysql, true, Encoding::utf8, DoubleQuotes::string} : Syntax();
  for (std::string text; std::getline(std::cin, text, '\0'); std::cout << '\0') {
    const Tokens tokens(text, syntax);
    Description description;
    if (!parse_script(tokens, [&](const Statement& statement, bool) { description.add(statement); })) continue;
    for (const std::string& fact : description.facts) std::cout << fact << '\1';
  }
}
