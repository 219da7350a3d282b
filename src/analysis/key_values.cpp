#include "analysis/key_values.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <boost/json/parse.hpp>
#include <charconv>

#include "sql/lexer.hpp"
#include "sql/literals.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using catalog::ValueKind;

// MySQL compares a string with an integer as doubles, which are exact up to here.
constexpr std::int64_t exact_in_double = 999'999'999'999'999;
// TINYTEXT in a character set of four bytes.
constexpr std::size_t shortest_mysql_text = 63;

void set_integer_range(std::string_view type, ValueForm& column) {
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
    result = sql::folded(given.bytes);
    // MariaDB stores a malformed one as zeros, so only the usual places of hyphens will do.
    if (result.size() == 36) {
      for (const std::size_t hyphen : {23, 18, 13, 8}) result.erase(hyphen, result[hyphen] == '-' ? 1 : 0);
    }
  }
  if (result.size() != 32 || result.find_first_not_of(digits) != std::string::npos) return std::nullopt;
  return result;
}

// MySQL's x'00ff' and 0x00ff.
std::optional<std::string> hex_value(std::string_view literal) {
  const bool is_quoted = literal.size() > 2 && sql::chars::lower(literal[0]) == 'x';
  if (!is_quoted && !literal.starts_with("0x")) return std::nullopt;
  const std::string_view digits = literal.substr(2, literal.size() - (is_quoted ? 3 : 2));
  if (digits.size() % 2 != 0 || digits.find_first_not_of("0123456789abcdefABCDEF") != std::string_view::npos)
    return std::nullopt;
  return boost::algorithm::unhex(std::string(digits));
}

enum class Use : std::uint8_t { compared, stored };

class Converter {
 public:
  Converter(const ValueForm& column, const sql::Syntax& syntax) : column_(column), syntax_(syntax) {}

  bool add_all(const Operands& operands, Use use, const Values& values) {
    use_ = use;
    return std::ranges::all_of(operands, [&](const Operand& each) { return operand(each, values); });
  }

  bool add(const Parameter& given) {
    // No read is pinned to NULL, but MySQL may store something else in its place.
    if (given.kind == Parameter::Kind::null) return use_ == Use::stored && !mysql();
    std::optional<std::string> value;
    if (is_text(column_.kind)) {
      value = text_value(given);
    } else if (column_.kind == ValueKind::bytes) {
      value = bytes_value(given);
    } else if (column_.kind != ValueKind::other && (!mysql() || given.kind != Parameter::Kind::binary)) {
      value = column_.kind == ValueKind::integer ? integer_value(given) : uuid_value(given);
    }
    if (!value || found.size() >= invalidation::most_key_values) return false;
    found.push_back(std::move(*value));
    return true;
  }

  // One string in a list makes MySQL compare all of it as doubles.
  [[nodiscard]] bool exact() const { return !(mysql() && has_string_ && has_huge_); }

  std::vector<std::string> found;

 private:
  [[nodiscard]] bool mysql() const { return syntax_.engine == Engine::mysql; }

  bool operand(const Operand& operand, const Values& values) {
    if (operand.cast && *operand.cast != (is_text(column_.kind) ? ValueKind::exact_text : column_.kind)) return false;
    if (operand.form == Operand::Form::constant) return literal(operand.constant, operand);
    if (operand.form == Operand::Form::literal) {
      if (operand.ordinal >= values.literals.size()) return false;
      const sql::Literal where = values.literals[operand.ordinal];
      return literal(values.text.substr(where.offset, where.size), operand);
    }
    if (operand.ordinal >= values.parameters.size()) return false;
    const Parameter& given = values.parameters[operand.ordinal];
    if (operand.shared && given.kind != Parameter::Kind::integer) return false;
    if (operand.shape == Operand::Shape::json_member) return json_members(given.bytes, operand.member);
    if (operand.shape != Operand::Shape::array) return add(given);
    if (given.kind == Parameter::Kind::binary) return binary_array(given.bytes);
    return given.kind == Parameter::Kind::text && text_array(given.bytes);
  }

  bool literal(std::string_view text, const Operand& operand) {
    using enum Operand::Shape;
    const Operand::Shape shape = operand.shape;
    if (const std::optional<std::string> value = mysql() ? hex_value(text) : std::nullopt)
      return shape != negated && add({.kind = Parameter::Kind::binary, .bytes = *value});
    if (sql::is_number(text)) {
      const std::optional<std::int64_t> value = parse_integer(text);
      return value && (shape == single || shape == negated) &&
             add({.kind = Parameter::Kind::integer, .integer = shape == negated ? -*value : *value});
    }
    // PostgreSQL's N'...' is of a type that ignores trailing spaces.
    if (shape == negated || (!mysql() && sql::chars::lower(text.front()) == 'n')) return false;
    const std::optional<std::string> value = sql::string_value(text, syntax_);
    if (!value) return false;
    if (shape == array) return text_array(*value);
    if (shape == json_member) return json_members(*value, operand.member);
    return add({.kind = shape == bytes ? Parameter::Kind::binary : Parameter::Kind::text, .bytes = *value});
  }

  // Like PostgreSQL, the parser takes the last of two members with one name.
  bool json_members(std::string_view text, std::string_view name) {
    constexpr std::size_t longest_document = std::size_t{64} << 10U;
    if (text.size() > longest_document || !sql::is_ascii(name) ||
        (syntax_.encoding != sql::Encoding::utf8 && !sql::is_ascii(text)))
      return false;
    boost::json::error_code error;
    const boost::json::value document = boost::json::parse(text, error);
    const auto add_member = [&](const boost::json::value& row) {
      if (!row.is_object()) return false;
      const boost::json::value* const member = row.get_object().if_contains(name);
      if (member == nullptr || member->is_null()) return true;
      if (member->is_string()) return add({.kind = Parameter::Kind::text, .bytes = member->get_string()});
      return member->is_int64() && add({.kind = Parameter::Kind::integer, .integer = member->get_int64()});
    };
    return document.is_array() ? std::ranges::all_of(document.get_array(), add_member) : add_member(document);
  }

  // Only of one dimension, and with no escapes, NULLs or spaces around its elements.
  bool text_array(std::string_view text) {
    if (!text.starts_with('{') || !text.ends_with('}') || text.find('\\') != std::string_view::npos) return false;
    for (text.remove_prefix(1); !text.empty() && text != "}";) {
      const bool is_quoted = text.front() == '"';
      const std::size_t end = is_quoted ? text.find('"', 1) + 1 : text.find_first_of(",}\"{ \t\n\r\v\f");
      if (end == 0 || (text[end] != ',' && end + 1 != text.size())) return false;
      const std::string_view item = is_quoted ? text.substr(1, end - 2) : text.substr(0, end);
      if ((!is_quoted && sql::folded(item) == "null") || !add({.kind = Parameter::Kind::text, .bytes = item}))
        return false;
      text.remove_prefix(end + 1);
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
    if (use_ == Use::stored && *value == 0 && column_.zero_generates) return std::nullopt;
    return std::to_string(*value);
  }

  [[nodiscard]] std::optional<std::string> text_value(const Parameter& given) const {
    if (given.kind != Parameter::Kind::text && given.kind != Parameter::Kind::binary) return std::nullopt;
    // MySQL turns a character that the column's set lacks into a question mark.
    if (!sql::is_ascii(given.bytes) && (mysql() || syntax_.encoding != sql::Encoding::utf8)) return std::nullopt;
    std::optional<std::string> text = canonical_text(column_.kind, given.bytes);
    if (!text || text->ends_with(' ') || (use_ == Use::stored && text->size() > column_.longest)) return std::nullopt;
    return text;
  }

  // A shorter value is padded when it is stored, and text may be converted on its way.
  [[nodiscard]] std::optional<std::string> bytes_value(const Parameter& given) const {
    const bool is_exact =
        given.kind == Parameter::Kind::binary || (given.kind == Parameter::Kind::text && sql::is_ascii(given.bytes));
    return is_exact && given.bytes.size() == column_.longest ? std::optional(std::string(given.bytes)) : std::nullopt;
  }

  const ValueForm& column_;
  const sql::Syntax& syntax_;
  Use use_ = Use::compared;
  bool has_string_ = false;
  bool has_huge_ = false;
};

std::string_view collation_of(const catalog::Column& column) {
  return std::string_view(column.type).substr(std::min(column.type.find(" COLLATE "), column.type.size()));
}

}  // namespace

bool is_text(ValueKind kind) {
  return kind == ValueKind::exact_text || kind == ValueKind::padded_text || kind == ValueKind::folded_text;
}

ValueForm value_form(const catalog::Column& column, Engine engine) {
  ValueForm form{.kind = column.kind};
  if (engine == Engine::postgres) return form;  // It refuses what does not fit, but for trailing spaces.
  const std::string type = sql::folded(column.type);
  form.zero_generates = column.auto_increment;
  if (column.kind == ValueKind::integer) set_integer_range(type, form);
  form.longest = shortest_mysql_text;
  if (const std::size_t open = type.find('('); open != std::string::npos) {
    std::from_chars(type.data() + open + 1, type.data() + type.size(), form.longest);
  }
  return form;
}

bool compare_alike(const catalog::Column& left, const catalog::Column& right) {
  if (left.kind != right.kind || left.kind == ValueKind::other) return false;
  return left.kind == ValueKind::bytes ? left.type == right.type : collation_of(left) == collation_of(right);
}

std::optional<std::vector<std::string>> key_values(const ColumnValues& column, const sql::Syntax& syntax,
                                                   const Values& values) {
  Converter converter(column.form, syntax);
  if (!converter.add_all(column.matched, Use::compared, values) ||
      !converter.add_all(column.stored, Use::stored, values) || !converter.exact())
    return std::nullopt;
  return std::move(converter.found);
}

std::optional<invalidation::KeyValue> shown_value(const ValueForm& form, const sql::Syntax& syntax,
                                                  const Parameter& field) {
  // MySQL sends `?` for a character that the client's set lacks, and a wide set has zero bytes. In a national set the
  // others stand for letters.
  static constexpr std::string_view doubtful{"?@[\\]^`{|}~\0", 12};
  if (syntax.engine == Engine::mysql && is_text(form.kind) && field.kind == Parameter::Kind::text &&
      field.bytes.find_first_of(doubtful) != std::string_view::npos)
    return std::nullopt;
  Converter converter(form, syntax);
  return converter.add(field) ? std::optional(invalidation::key_value(converter.found.front())) : std::nullopt;
}

std::optional<std::string> canonical_text(ValueKind kind, std::string_view text) {
  if (kind != ValueKind::exact_text) text = text.substr(0, text.find_last_not_of(' ') + 1);
  if (kind != ValueKind::folded_text) return std::string(text);
  // A collation may ignore a control character, and take an accented letter for a plain one.
  const bool is_plain = std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
  return is_plain ? std::optional(sql::folded(text)) : std::nullopt;
}

}  // namespace cistern::analysis
