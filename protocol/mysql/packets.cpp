#include "protocol/mysql/packets.hpp"

#include <charconv>

namespace cistern::protocol::mysql {

std::uint64_t read_length(Reader& reader) {
  const std::uint8_t first = reader.byte();
  switch (first) {
    case 0xFB: return 0;  // NULL.
    case 0xFC: return reader.little_endian(2);
    case 0xFD: return reader.little_endian(3);
    case 0xFE: return reader.little_endian(8);
    default: return first;
  }
}

std::string_view read_string(Reader& reader) { return reader.bytes(read_length(reader)); }

void put_length(std::string& out, std::uint64_t value) {
  if (value < 0xFB) return put_little_endian(out, value, 1);
  const auto [marker, size] = value <= 0xFFFF        ? std::pair{'\xFC', 2}
                              : value <= max_payload ? std::pair{'\xFD', 3}
                                                     : std::pair{'\xFE', 8};
  out.push_back(marker);
  put_little_endian(out, value, size);
}

std::optional<Ending> decode_ok(std::string_view payload) {
  Reader reader(payload);
  reader.byte();
  Ending ending{.affected = read_length(reader), .insert_id = read_length(reader)};
  ending.status_offset = payload.size() - reader.rest().size();
  ending.status = static_cast<std::uint16_t>(reader.little_endian(2));
  ending.warnings = static_cast<std::uint16_t>(reader.little_endian(2));
  return reader.ok() ? std::optional(ending) : std::nullopt;
}

std::optional<Ending> decode_eof(std::string_view payload) {
  Reader reader(payload);
  const bool marked = reader.byte() == eof_marker;
  Ending ending{.status_offset = 3};
  ending.warnings = static_cast<std::uint16_t>(reader.little_endian(2));
  ending.status = static_cast<std::uint16_t>(reader.little_endian(2));
  return marked && reader.ok() ? std::optional(ending) : std::nullopt;
}

Column decode_column(std::string_view payload) {
  // Its length, character set, width, type, flags, decimals and filler come last.
  constexpr std::size_t fixed_size = 13;
  constexpr std::size_t type_offset = 7;
  constexpr std::uint64_t unsigned_flag = 32;
  Reader names(payload);
  for (int skipped = 0; skipped < 4; ++skipped) read_string(names);
  Reader fixed(payload.substr(std::max(payload.size(), fixed_size) - fixed_size));
  fixed.bytes(type_offset);
  return {read_string(names), fixed.byte(), (fixed.little_endian(2) & unsigned_flag) != 0};
}

std::string rename_column(std::string_view payload, std::string_view name) {
  Reader reader(payload);
  for (int skipped = 0; skipped < 4; ++skipped) read_string(reader);
  std::string renamed(payload.substr(0, payload.size() - reader.rest().size()));
  read_string(reader);
  put_length(renamed, name.size());
  return renamed.append(name).append(reader.rest());
}

std::optional<std::vector<std::string>> decode_row(std::string_view payload) {
  Reader reader(payload);
  std::vector<std::string> values;
  while (!reader.rest().empty()) values.emplace_back(read_string(reader));
  return reader.ok() ? std::optional(std::move(values)) : std::nullopt;
}

std::string frame(std::uint8_t sequence, std::string_view payload) {
  std::string out;
  for (;;) {
    const std::string_view piece = payload.substr(0, max_payload);
    put_little_endian(out, piece.size(), 3);
    put_little_endian(out, sequence++, 1);
    out.append(piece);
    if (piece.size() < max_payload) return out;
    payload.remove_prefix(max_payload);
  }
}

std::optional<std::uint64_t> matched_rows(std::string_view payload, const Ending& ending) {
  Reader reader(payload);
  reader.bytes(ending.status_offset + sizeof ending.status + sizeof ending.warnings);
  const std::string_view message = read_string(reader);
  const std::size_t first = message.find_first_of("0123456789");
  if (first == std::string_view::npos) return std::nullopt;
  std::uint64_t rows = 0;
  std::from_chars(message.begin() + first, message.end(), rows);
  return rows;
}

Error decode_error(std::string_view payload) {
  constexpr std::size_t state_size = 5;
  Reader reader(payload);
  reader.byte();
  const auto code = static_cast<std::uint16_t>(reader.little_endian(2));
  const std::string_view rest = reader.rest();
  if (!rest.starts_with('#') || rest.size() <= state_size) return {code, "HY000", rest};
  return {code, rest.substr(1, state_size), rest.substr(1 + state_size)};
}

std::string encode_error(std::uint8_t sequence, std::uint16_t code, std::string_view sql_state, std::string_view text) {
  std::string payload(1, static_cast<char>(error_marker));
  put_little_endian(payload, code, 2);
  if (!sql_state.empty()) payload.append("#").append(sql_state);
  return frame(sequence, payload.append(text));
}

}  // namespace cistern::protocol::mysql
