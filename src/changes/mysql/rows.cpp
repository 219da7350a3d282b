#include "changes/mysql/rows.hpp"

#include "analysis/key_values.hpp"
#include "catalog/names.hpp"
#include "protocol/mysql/packets.hpp"
#include "sql/lexer.hpp"

namespace cistern::changes::mysql {
namespace {

using catalog::ValueKind;
using protocol::Reader;
using Kind = RowChange::Kind;

enum Type : std::uint8_t {
  tiny = 1,
  small = 2,
  int32 = 3,
  float32 = 4,
  float64 = 5,
  int64 = 8,
  int24 = 9,
  date = 10,
  year = 13,
  varchar = 15,
  bit = 16,
  timestamp = 17,
  datetime = 18,
  time = 19,
  json = 245,
  decimal = 246,
  enumeration = 247,
  set = 248,
  blob = 252,
  string = 254,
  geometry = 255,
};

struct Field {
  bool present = false;
  bool null = false;
  std::string_view bytes;

  bool operator==(const Field&) const = default;
};
using Image = std::vector<Field>;

std::size_t integer_size(std::uint8_t type) {
  constexpr std::array<std::pair<Type, std::size_t>, 5> sizes{
      {{tiny, 1}, {small, 2}, {int24, 3}, {int32, 4}, {int64, 8}}};
  const auto* const found = std::ranges::find(sizes, type, [](const auto& pair) { return pair.first; });
  return found == sizes.end() ? 0 : found->second;
}

std::optional<std::size_t> detail_size(std::uint8_t type) {
  if (integer_size(type) > 0 || type == date || type == year) return 0;
  for (const Type known : {float32, float64, timestamp, datetime, time, json, blob, geometry}) {
    if (type == known) return 1;
  }
  return type == varchar || type == bit || type == decimal || type == string ? std::optional(2) : std::nullopt;
}

std::size_t digits_size(unsigned digits) {
  constexpr std::array<std::size_t, 9> sizes{0, 1, 1, 2, 2, 3, 3, 4, 4};
  return (std::size_t{digits} / 9 * 4) + sizes.at(digits % 9);
}

// CHAR, ENUM and SET share a type. The first byte of detail tells them apart, and holds two more bits of CHAR's length.
bool is_char(Layout layout) { return layout.type == string && ((layout.detail & 0xFFU) | 0x30U) == string; }

std::string_view read_field(Reader& reader, Layout layout) {
  const unsigned low = layout.detail & 0xFFU;
  const unsigned high = layout.detail >> 8U;
  const std::size_t fraction = (low + 1) / 2;
  const auto counted = [&](std::size_t count_size) {
    return reader.bytes(reader.little_endian(std::min<std::size_t>(count_size, 4)));
  };
  switch (layout.type) {
    case year: return reader.bytes(1);
    case date: return reader.bytes(3);
    case float32:
    case float64: return reader.bytes(low);
    case timestamp: return reader.bytes(4 + fraction);
    case datetime: return reader.bytes(5 + fraction);
    case time: return reader.bytes(3 + fraction);
    case bit: return reader.bytes(high + (low > 0 ? 1 : 0));
    case decimal: return reader.bytes(digits_size(low - std::min(low, high)) + digits_size(high));
    case varchar: return counted(layout.detail > 255 ? 2 : 1);
    case string: return is_char(layout) ? counted((low & 0x30U) != 0x30U ? 2 : 1) : reader.bytes(high);
    case json:
    case blob:
    case geometry: return counted(low);
    default: return reader.bytes(integer_size(layout.type));
  }
}

bool has_bit(std::string_view bits, std::size_t index) {
  return index / 8 < bits.size() && ((static_cast<std::uint8_t>(bits[index / 8]) >> (index % 8)) & 1U) != 0;
}

Image read_image(Reader& reader, const TableMap& map, std::string_view present) {
  Image image(map.columns.size());
  std::size_t count = 0;
  for (std::size_t column = 0; column < image.size(); ++column) count += has_bit(present, column) ? 1 : 0;
  const std::string_view nulls = reader.bytes((count + 7) / 8);
  for (std::size_t column = 0, place = 0; column < image.size(); ++column) {
    if (!has_bit(present, column)) continue;
    const bool null = has_bit(nulls, place++);
    image[column] = {true, null, null ? std::string_view() : read_field(reader, map.columns[column])};
  }
  return image;
}

Value to_value(const Field& field, Layout layout, const catalog::Column& column) {
  if (!field.present || field.null) return {field.null ? Value::Kind::null : Value::Kind::unknown};
  if (column.kind == ValueKind::integer && integer_size(layout.type) > 0 && !field.bytes.empty()) {
    const std::uint64_t raw = Reader(field.bytes).little_endian(field.bytes.size());
    const bool is_unsigned = column.type.find("unsigned") != std::string::npos;
    return {Value::Kind::known,
            is_unsigned ? std::to_string(raw) : std::to_string(protocol::sign_extend(raw, field.bytes.size()))};
  }
  if (column.kind == ValueKind::bytes && is_char(layout)) {
    // The log drops the zero bytes at its end.
    std::string bytes(field.bytes);
    bytes.resize(analysis::value_form(column, Engine::mysql).longest);
    return {Value::Kind::known, std::move(bytes)};
  }
  // Only ASCII is a row key. A wide character set shows in its zero bytes.
  const bool is_text = analysis::is_text(column.kind) && (layout.type == varchar || layout.type == blob ||
                                                          (is_char(layout) && column.kind != ValueKind::exact_text));
  const bool is_plain = is_text && sql::is_ascii(field.bytes) && field.bytes.find('\0') == std::string_view::npos;
  return is_plain ? Value{Value::Kind::known, std::string(field.bytes)} : Value();
}

bool sets_off(const catalog::Cascade& key, Kind kind) {
  return kind == Kind::update ? key.updates_on_update
                              : kind == Kind::remove && (key.deletes_on_delete || key.updates_on_delete);
}

// A partial image of the new row leaves out columns that have not changed, but also those that REPLACE has reset or an
// upsert's trigger has set. Only the key by which the row was found is safe from both.
bool is_kept_if_absent(const catalog::Relation& relation, const catalog::Column& column) {
  const auto has_it = [&](const catalog::UniqueKey& key) {
    return key.is_primary && std::ranges::count(key.columns, column.name) > 0;
  };
  return !column.generated && (relation.unique_indexes == 1 || column.auto_increment) &&
         std::ranges::any_of(relation.unique_keys, has_it) &&
         std::ranges::none_of(relation.triggers, &catalog::Trigger::before);
}

bool is_kept(const catalog::Relation& relation, std::size_t index, const Image& before, const Image& after) {
  return after[index].present ? after[index] == before[index] : is_kept_if_absent(relation, relation.columns[index]);
}

bool keeps(const catalog::Cascade& key, const catalog::Relation& relation, const Image& before, const Image& after) {
  return !key.parent_columns.empty() && std::ranges::all_of(key.parent_columns, [&](const std::string& name) {
    const auto column = std::ranges::find(relation.columns, catalog::folded(name),
                                          [](const catalog::Column& any) { return catalog::folded(any.name); });
    const auto index = static_cast<std::size_t>(column - relation.columns.begin());
    return index < after.size() && is_kept(relation, index, before, after);
  });
}

void mark_cascades(Kind kind, const catalog::Relation& relation, const Image& before, const Image& after,
                   const std::function<Value(const catalog::Column&)>& old_value, Marks& marks) {
  for (const catalog::Cascade& key : relation.cascades) {
    if (kind == Kind::remove && key.deletes_on_delete) {
      marks.cascade_delete(key, relation, old_value);
    } else if (sets_off(key, kind) && (kind == Kind::remove || !keeps(key, relation, before, after))) {
      marks.cascade(key);
    }
  }
}

}  // namespace

TableMap read_table_map(Reader& reader) {
  const auto name = [&] {
    std::string text(reader.bytes(reader.byte()));
    reader.byte();
    return text;
  };
  TableMap map{{name(), name()}};
  const std::string_view types = protocol::mysql::read_string(reader);
  Reader details(protocol::mysql::read_string(reader));
  for (const char code : types) {
    const auto type = static_cast<std::uint8_t>(code);
    const std::optional<std::size_t> size = detail_size(type);
    if (!size) details.fail();
    map.columns.push_back({type, static_cast<std::uint16_t>(details.little_endian(size.value_or(0)))});
  }
  if (!details.at_end()) map.columns.clear();
  return map;
}

bool mark_rows(Reader& reader, Kind kind, const TableMap& map, const catalog::Relation& relation, Marks& marks) {
  const std::uint64_t count = protocol::mysql::read_length(reader);
  if (relation.kind != catalog::RelationKind::table || count == 0 || count != map.columns.size() ||
      count != relation.columns.size())
    return false;
  const std::string_view first_columns = reader.bytes((count + 7) / 8);
  const std::string_view second_columns = kind == Kind::update ? reader.bytes((count + 7) / 8) : std::string_view();
  // A row without columns has no bytes, so there is always one.
  for (std::size_t left = SIZE_MAX; left > 0 && reader.rest().size() < left;) {
    left = reader.rest().size();
    const Image first = read_image(reader, map, first_columns);
    const Image second = kind == Kind::update ? read_image(reader, map, second_columns) : first;
    if (!reader.ok()) return false;
    const auto value_in = [&](const Image& image, const catalog::Column& column) {
      const auto index = static_cast<std::size_t>(&column - relation.columns.data());
      const bool is_as_before = !image[index].present && is_kept_if_absent(relation, column);
      return to_value(is_as_before ? first[index] : image[index], map.columns[index], column);
    };
    const auto keeps_column = [&](const catalog::Column& column) {
      const auto index = static_cast<std::size_t>(&column - relation.columns.data());
      return !relation.keeps_history && is_kept(relation, index, first, second);
    };
    const auto before = [&](const catalog::Column& column) { return value_in(first, column); };
    marks.row(relation,
              {kind, before, [&](const catalog::Column& column) { return value_in(second, column); }, keeps_column});
    mark_cascades(kind, relation, first, second, before, marks);
    if (reader.at_end()) return true;
  }
  return false;
}

void mark_all_rows(Kind kind, const catalog::Relation& relation, Marks& marks) {
  marks.table(relation);
  // A system-versioned table logs a delete as an update.
  const bool may_remove = kind == Kind::update && relation.kind != catalog::RelationKind::table;
  for (const catalog::Cascade& key : relation.cascades) {
    if (sets_off(key, kind) || may_remove) marks.cascade(key);
  }
}

}  // namespace cistern::changes::mysql
