#include "catalog/mysql/bodies.hpp"

#include <algorithm>

#include "catalog/failure.hpp"
#include "catalog/names.hpp"

namespace cistern::catalog::mysql {

std::optional<std::string> exact_body(Connection& connection, const std::string& kind, const Name& name,
                                      const std::string& shown) {
  if (shown.find_first_of(connection.is_mariadb() ? "\\" : "'\"`") == std::string::npos) return shown;
  try {
    const Rows rows =
        connection.query("SHOW CREATE " + kind + " " + enclosed(name.schema, '`') + "." + enclosed(name.name, '`'));
    return rows.empty() ? std::nullopt : body_within(rows.front().text(kind == "EVENT" ? 3 : 2), shown, kind);
  } catch (const Failure& failure) {
    if (failure.kind() == Failure::Kind::unreachable) throw;
    return std::nullopt;
  }
}

std::optional<std::string> body_within(std::string_view statement, std::string_view shown, std::string_view kind) {
  // The two texts agree up to the first quote, character set name or comment.
  const std::string opening(shown.substr(0, shown.find_first_of("'\"`_/")));
  if (opening.empty()) return std::nullopt;
  // A routine's body starts a line.
  const bool is_routine = kind != "TRIGGER" && kind != "EVENT";
  const std::size_t start =
      is_routine ? statement.find('\n' + opening)
                 : statement.find(opening, folded(statement).find(kind == "EVENT" ? " do " : "each row"));
  if (start == std::string_view::npos) return std::nullopt;
  return std::string(statement.substr(is_routine ? start + 1 : start));
}

}  // namespace cistern::catalog::mysql
