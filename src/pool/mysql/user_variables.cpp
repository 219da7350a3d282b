#include "pool/mysql/user_variables.hpp"

#include "protocol/crypto.hpp"
#include "protocol/mysql/packets.hpp"

namespace cistern::pool::mysql {
namespace {

constexpr std::size_t largest_value = std::size_t{8} << 10U;

// The types that a variable can have, beside a string.
constexpr std::uint8_t double_type = 5;
constexpr std::uint8_t integer_type = 8;
constexpr std::uint8_t decimal_type = 246;

}  // namespace

// In MariaDB's Oracle mode CONCAT leaves a NULL out.
std::string variable_columns(const std::string& name) {
  return "IF(0, " + name + ", NULL) c, IF(ISNULL(" + name + "), NULL, CONCAT(_binary '=', LEFT(CAST(" + name +
         " AS BINARY), " + std::to_string(largest_value + 1) + "))) c, CAST(CHARSET(" + name +
         ") AS BINARY) c, CAST(COLLATION(" + name + ") AS BINARY) c";
}

std::optional<std::string> read_variable(std::span<const std::string> values, std::span<const std::string> columns) {
  const protocol::mysql::Column column = protocol::mysql::decode_column(columns[0]);
  const bool is_null = values[1].empty();
  const std::string text = is_null ? "NULL" : values[1].substr(1);
  if (text.size() > largest_value) return std::nullopt;
  const auto cast = [&](const std::string& type) { return "CAST(" + text + " AS " + type + ')'; };
  if (column.type == integer_type) return cast(column.is_unsigned ? "UNSIGNED" : "SIGNED");
  if (column.type == decimal_type) return text.find('.') == std::string::npos ? cast("DECIMAL(65, 0)") : text;
  if (column.type == double_type)
    return is_null ? cast("DOUBLE") : text + (text.find('e') == std::string::npos ? "e0" : "");
  const std::string string = is_null ? "NULL" : "X'" + protocol::to_hex(text) + '\'';
  return "CONVERT(" + string + " USING `" + values[2] + "`) COLLATE `" + values[3] + '`';
}

}  // namespace cistern::pool::mysql
