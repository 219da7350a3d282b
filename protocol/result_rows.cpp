#include "protocol/result_rows.hpp"

#include <vector>

#include "protocol/hash.hpp"
#include "protocol/mysql/packets.hpp"
#include "protocol/postgres/messages.hpp"

namespace cistern::protocol {
namespace {

using RowVisitor = std::function<bool(std::span<const Parameter>)>;
using FieldKind = Parameter::Kind;

constexpr std::uint64_t null_field_length = UINT32_MAX;
constexpr std::uint8_t null_field_marker = 0xFB;

bool is_binary_column(const ResultFormat& format, std::size_t column) {
  const std::size_t place = format.codes.size() == 2 ? 1 : (2 * column) + 1;
  return place < format.codes.size() && format.codes[place] != 0;
}

bool read_postgres_rows(std::string_view reply, const ResultFormat& format, const RowVisitor& visit) {
  std::vector<Parameter> row;
  while (const std::optional<postgres::Message> message = postgres::peek(reply)) {
    if (!message->complete() || message->size < postgres::header_size) return false;
    reply.remove_prefix(message->size);
    if (message->type != 'D') continue;
    Reader reader(message->body());
    row.assign(reader.big_endian(2), {FieldKind::null});
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (const std::uint64_t length = reader.big_endian(4); length != null_field_length)
        row[column] = {is_binary_column(format, column) ? FieldKind::binary : FieldKind::text, reader.bytes(length)};
    }
    if (!reader.at_end() || !visit(row)) return false;
  }
  return reply.empty();
}

struct MysqlColumn {
  std::uint8_t type = 0;
  bool is_unsigned = false;
  bool is_bytes = false;
};

// Only its last twelve bytes have fixed places.
MysqlColumn read_column_definition(std::string_view payload) {
  constexpr std::size_t fixed_size = 12;
  constexpr std::uint64_t binary_character_set = 63;
  constexpr std::uint64_t unsigned_column = 0x20;
  Reader reader(payload.substr(payload.size() - std::min(payload.size(), fixed_size)));
  const bool is_bytes = reader.little_endian(2) == binary_character_set;
  reader.bytes(4);
  const std::uint8_t type = reader.byte();
  return {type, (reader.little_endian(2) & unsigned_column) != 0, is_bytes};
}

Parameter read_text_field(Reader& reader, const MysqlColumn& column) {
  constexpr std::uint8_t first_string_type = 249;
  const bool is_binary = column.is_bytes && column.type >= first_string_type;
  return {is_binary ? FieldKind::binary : FieldKind::text, mysql::read_string(reader)};
}

Parameter read_binary_field(Reader& reader, const MysqlColumn& column) {
  enum : std::uint8_t { int8 = 1, int16 = 2, int32 = 3, float32 = 4, float64 = 5, int64 = 8, int24 = 9, year = 13 };
  const auto integer = [&](std::size_t size) {
    const std::uint64_t raw = reader.little_endian(size);
    const std::int64_t value = column.is_unsigned ? static_cast<std::int64_t>(raw) : sign_extend(raw, size);
    return column.is_unsigned && value < 0 ? Parameter() : Parameter{FieldKind::integer, {}, value};
  };
  switch (column.type) {
    case int8: return integer(1);
    case int16:
    case year: return integer(2);
    case int24:
    case int32: return integer(4);
    case int64: return integer(8);
    case float32: reader.bytes(4); return {};
    case float64: reader.bytes(8); return {};
    default: return read_text_field(reader, column);
  }
}

bool read_mysql_row(std::string_view payload, std::span<const MysqlColumn> columns, bool is_binary,
                    std::vector<Parameter>& row) {
  Reader reader(payload);
  // After a marker, a bit for each NULL, from the third bit on.
  const std::string_view head = is_binary ? reader.bytes(1 + ((columns.size() + 9) / 8)) : std::string_view();
  row.assign(columns.size(), {FieldKind::null});
  for (std::size_t place = 0; place < columns.size() && reader.ok(); ++place) {
    if (is_binary) {
      if (((static_cast<std::uint8_t>(head[1 + ((place + 2) / 8)]) >> ((place + 2) % 8)) & 1U) == 0)
        row[place] = read_binary_field(reader, columns[place]);
    } else if (Reader(reader.rest()).byte() == null_field_marker) {
      reader.byte();
    } else {
      row[place] = read_text_field(reader, columns[place]);
    }
  }
  return reader.at_end();
}

bool read_mysql_rows(std::string_view reply, const ResultFormat& format, const RowVisitor& visit) {
  std::optional<std::uint64_t> column_count;
  std::vector<MysqlColumn> columns;
  std::vector<Parameter> row;
  while (const std::optional<mysql::Packet> packet = mysql::peek(reply)) {
    if (!packet->complete() || packet->continues()) return false;
    reply.remove_prefix(packet->size);
    if (!column_count) {
      Reader reader(packet->payload());
      column_count = mysql::read_length(reader);
      if (!reader.at_end()) return false;
    } else if (columns.size() < *column_count) {
      columns.push_back(read_column_definition(packet->payload()));
    } else if (packet->marker() != mysql::eof_marker) {
      if (!read_mysql_row(packet->payload(), columns, !format.codes.empty(), row) || !visit(row)) return false;
    }
  }
  return reply.empty();
}

void add_row(RowHashes& hashes, std::string_view row) {
  hashes.in_order = hash(row, hashes.in_order);
  hashes.in_any_order += hash(row);
}

RowHashes hash_postgres_rows(std::string_view reply) {
  RowHashes hashes;
  while (const std::optional<postgres::Message> message = postgres::peek(reply)) {
    if (!message->complete() || message->size < postgres::header_size) break;
    reply.remove_prefix(message->size);
    if (message->type == 'D') add_row(hashes, message->body());
  }
  return hashes;
}

RowHashes hash_mysql_rows(std::string_view reply) {
  RowHashes hashes;
  std::optional<std::uint64_t> definitions_left;
  bool is_continued = false;
  while (const std::optional<mysql::Packet> packet = mysql::peek(reply)) {
    if (!packet->complete()) break;
    reply.remove_prefix(packet->size);
    if (!definitions_left) {
      Reader reader(packet->payload());
      definitions_left = mysql::read_length(reader);
    } else if (*definitions_left > 0) {
      --*definitions_left;
    } else if (is_continued || packet->continues() || packet->marker() != mysql::eof_marker) {
      add_row(hashes, packet->payload());
    }
    is_continued = packet->continues();
  }
  return hashes;
}

}  // namespace

RowHashes hash_rows(std::string_view reply, Engine engine) {
  return engine == Engine::postgres ? hash_postgres_rows(reply) : hash_mysql_rows(reply);
}

std::uint64_t hash_columns(std::string_view reply, const ResultFormat& format, std::span<const std::size_t> columns) {
  std::uint64_t hashed = 0;
  const bool is_read = for_each_row(reply, format, [&](std::span<const Parameter> row) {
    for (const std::size_t column : columns) {
      if (column < row.size())
        hashed = hash(row[column].bytes, hashed + static_cast<std::uint64_t>(row[column].integer));
    }
    return true;
  });
  return is_read ? hashed : 0;
}

ResultFormat result_format(Engine engine, bool is_prepared, std::string_view arguments) {
  if (!is_prepared) return {engine};
  if (engine == Engine::mysql) return {engine, {'\0', '\1'}};
  const std::string formats = postgres::without_values(arguments);
  Reader reader(formats);
  reader.bytes((2 * reader.big_endian(2)) + 4);
  return {engine, std::string(reader.rest())};
}

bool for_each_row(std::string_view reply, const ResultFormat& format, const RowVisitor& visit) {
  return format.engine == Engine::postgres ? read_postgres_rows(reply, format, visit)
                                           : read_mysql_rows(reply, format, visit);
}

}  // namespace cistern::protocol
