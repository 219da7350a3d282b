#include "sql/key_values.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "sql/literals.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

using catalog::ValueKind;

// MySQL compares a string with an integer as doubles, which are exact up to here.
constexpr std::int64_t exact_in_double = 999'999'999'999'999;
// TINYTEXT in a character set of four bytes.
constexpr std::size_t shortest_mysql_text = 63;

void set_integer_range(std::string_view type, KeyColumn& column) {
  static constexpr std::array<std::pair<std::string_view, unsigned>, 5> widths{
      {{"tinyint", 8}, {"smallint", 16}, {"mediumint", 24}, {"int", 32}, {"bigint", 64}}};
  const auto* const found =
      std::ranges::find_if(widths, [type](const auto& width) { return type.starts_with(width.first); });
  const unsigned bits = found == widths.end() ? 1 : found->second;
  const bool is_unsigned = type.find("unsigned") != std::string_view::npos;
  const std::int64_t most = INT64_MAX >> (64U - bits);
  column.least = is_unsigned ? 0 : -most - 1;
  column.most = is_unsigned && bits < 64 ? (2 * most) + 1 : most;
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t value = 0;
  const auto parsed = std::from_chars(text.begin(), text.end(), value);
  return parsed.ec == std::errc() && parsed.ptr == text.end() ? std::optional(value) : std::nullopt;
}

std::optional<std::int64_t> big_endian(std::string_view bytes) {
  if (bytes.size() != 2 && bytes.size() != 4 && bytes.size() != 8) return std::nullopt;
  std::uint64_t value = static_cast<signed char>(bytes.front()) < 0 ? UINT64_MAX : 0;
  for (const char byte : bytes) value = (value << 8U) | static_cast<unsigned char>(byte);
  return static_cast<std::int64_t>(value);
}

std::optional<std::string> uuid_value(const Parameter& given) {
  static constexpr std::string_view digits = "0123456789abcdef";
  constexpr std::size_t binary_size = 16;
  std::string result;
  const bool is_uuid = given.kind == Parameter::Kind::uuid;
  if (given.kind == Parameter::Kind::binary || (is_uuid && given.bytes.size() == binary_size)) {
    for (const char byte : given.bytes) {
      result += digits[static_cast<unsigned char>(byte) >> 4U];
      result += digits[static_cast<unsigned char>(byte) & 0xFU];
    }
  } else if (given.kind == Parameter::Kind::text || is_uuid) {
    result = folded(given.bytes);
    std::erase(result, '-');
  }
  if (result.size() != 32 || result.find_first_not_of(digits) != std::string::npos) return std::nullopt;
  return result;
}

class Converter {
 public:
  Converter(const KeyColumn& column, Use use, const Syntax& syntax, std::vector<std::string>& out)
      : column_(column), stored_(use == Use::stored), syntax_(syntax), out_(out) {}

  bool operand(const Operand& operand, const Values& values) {
    const bool is_text = column_.kind == ValueKind::exact_text || column_.kind == ValueKind::padded_text;
    if (operand.cast && *operand.cast != (is_text ? ValueKind::exact_text : column_.kind)) return false;
    if (operand.form == Operand::Form::literal) {
      if (operand.ordinal >= values.literals.size()) return false;
      const Literal where = values.literals[operand.ordinal];
      return literal(values.text.substr(where.offset, where.size), operand.negative);
    }
    if (operand.ordinal >= values.parameters.size()) return false;
    const Parameter& given = values.parameters[operand.ordinal];
    if (operand.shared && given.kind != Parameter::Kind::integer) return false;
    if (operand.form == Operand::Form::parameter) return add(given);
    if (given.kind == Parameter::Kind::binary) return binary_array(given.bytes);
    return given.kind == Parameter::Kind::text && !is_text && text_array(given.bytes);
  }

  // One string in a list makes MySQL compare all of it as doubles.
  [[nodiscard]] bool exact() const { return !(mysql() && has_string_ && has_huge_); }

 private:
  [[nodiscard]] bool mysql() const { return syntax_.engine == Engine::mysql; }

  bool literal(std::string_view text, bool negative) {
    if (is_number(text)) {
      const std::optional<std::int64_t> value = parse_integer(text);
      return value && add({.kind = Parameter::Kind::integer, .integer = negative ? -*value : *value});
    }
    // PostgreSQL's N'...' is of a type that ignores trailing spaces.
    if (!mysql() && chars::lower(text.front()) == 'n') return false;
    const std::optional<std::string> value = string_value(text, syntax_);
    return value && add({.kind = Parameter::Kind::text, .bytes = *value});
  }

  bool text_array(std::string_view text) {
    if (!text.starts_with('{') || !text.ends_with('}')) return false;
    for (text.remove_prefix(1); !text.empty();) {
      const std::size_t size = text.find_first_of(",}");
      std::string_view item = text.substr(0, size);
      if (item.size() > 2 && item.front() == '"' && item.back() == '"') item = item.substr(1, item.size() - 2);
      if (!add({.kind = Parameter::Kind::text, .bytes = item})) return false;
      text.remove_prefix(size + 1);
    }
    return true;
  }

  // Dimensions, a flag for nulls, the element type, the length and the lower bound; then each element with its size.
  bool binary_array(std::string_view bytes) {
    constexpr std::size_t field = 4;
    constexpr std::size_t header = 5 * field;
    if (bytes.size() <= header || big_endian(bytes.substr(0, field)) != 1) return false;
    for (bytes.remove_prefix(header); !bytes.empty();) {
      if (bytes.size() < field) return false;
      const auto size = static_cast<std::size_t>(big_endian(bytes.substr(0, field)).value_or(-1));
      bytes.remove_prefix(field);
      if (size > bytes.size() || !add({.kind = Parameter::Kind::binary, .bytes = bytes.substr(0, size)})) return false;
      bytes.remove_prefix(size);
    }
    return true;
  }

  bool add(const Parameter& given) {
    // No read is pinned to NULL, but MySQL may store something else in its place.
    if (given.kind == Parameter::Kind::null) return stored_ && !mysql();
    std::optional<std::string> value;
    if (column_.kind == ValueKind::integer) {
      value = integer_value(given);
    } else if (column_.kind == ValueKind::uuid) {
      value = uuid_value(given);
    } else {
      value = text_value(given);
    }
    if (!value || out_.size() >= most_row_values) return false;
    out_.push_back(std::move(*value));
    return true;
  }

  std::optional<std::string> integer_value(const Parameter& given) {
    std::optional<std::int64_t> value;
    if (given.kind == Parameter::Kind::integer) value = given.integer;
    if (given.kind == Parameter::Kind::text) value = parse_integer(given.bytes);
    if (given.kind == Parameter::Kind::binary) value = big_endian(given.bytes);
    if (!value) return std::nullopt;
    has_string_ |= given.kind == Parameter::Kind::text;
    has_huge_ |= *value > exact_in_double || *value < -exact_in_double;
    // MySQL may clamp a value, in a comparison too when it looks the value up in an index.
    if (*value < column_.least || *value > column_.most) return std::nullopt;
    if (stored_ && *value == 0 && column_.zero_generates) return std::nullopt;
    return std::to_string(*value);
  }

  [[nodiscard]] std::optional<std::string> text_value(const Parameter& given) const {
    if (given.kind != Parameter::Kind::text && given.kind != Parameter::Kind::binary) return std::nullopt;
    std::string_view text = given.bytes;
    // MySQL turns a character that the column's set lacks into a question mark.
    if (!is_ascii(text) && (mysql() || syntax_.encoding != Encoding::utf8)) return std::nullopt;
    if (column_.kind == ValueKind::padded_text) text = text.substr(0, text.find_last_not_of(' ') + 1);
    if (text.ends_with(' ') || (stored_ && text.size() > column_.longest)) return std::nullopt;
    return std::string(text);
  }

  const KeyColumn& column_;
  bool stored_;
  const Syntax& syntax_;
  std::vector<std::string>& out_;
  bool has_string_ = false;
  bool has_huge_ = false;
};

}  // namespace

KeyColumn key_column(const catalog::Relation& relation, const catalog::Column& column, Engine engine) {
  KeyColumn key{.name = column.name,
                .kind = column.kind,
                .unpinned = invalidation::any_value_tag(relation.id, column.name),
                .inserted = invalidation::inserted_tag(relation.id, column.name)};
  if (engine == Engine::postgres) return key;  // It refuses what does not fit, but for trailing spaces.
  const std::string type = folded(column.type);
  key.zero_generates = column.auto_increment;
  if (column.kind == ValueKind::integer) set_integer_range(type, key);
  key.longest = shortest_mysql_text;
  if (const std::size_t open = type.find('('); open != std::string::npos) {
    std::from_chars(type.data() + open + 1, type.data() + type.size(), key.longest);
  }
  if (type.starts_with("binary")) key.kind = ValueKind::other;  // It pads with zero bytes.
  return key;
}

bool canonical_values(const KeyColumn& column, std::span<const Operand> operands, Use use, const Syntax& syntax,
                      const Values& values, std::vector<std::string>& out) {
  Converter converter(column, use, syntax, out);
  return column.kind != ValueKind::other &&
         std::ranges::all_of(operands, [&](const Operand& operand) { return converter.operand(operand, values); }) &&
         converter.exact();
}

}  // namespace cistern::sql
