#include "protocol/mysql/answers.hpp"

#include "protocol/mysql/packets.hpp"

namespace cistern::protocol::mysql {

void put_string(std::string& out, std::string_view text) {
  put_length(out, text.size());
  out.append(text);
}

std::string ok_payload(std::uint16_t status, std::uint64_t affected, std::string_view warning) {
  std::string payload(1, ok_marker);
  put_length(payload, affected);
  put_length(payload, 0);
  put_little_endian(payload, status, 2);
  put_little_endian(payload, warning.empty() ? 0 : 1, 2);
  if (!warning.empty()) put_string(payload, warning);
  return payload;
}

std::string eof_payload(std::uint16_t status) {
  std::string payload(1, static_cast<char>(eof_marker));
  put_little_endian(payload, 0, 2);
  put_little_endian(payload, status, 2);
  return payload;
}

std::string column_payload(std::string_view name, ColumnType type) {
  constexpr std::uint16_t utf8mb4 = 45;
  constexpr std::uint16_t binary = 63;
  constexpr std::uint8_t any_decimals = 31;
  const bool is_text = type == ColumnType::text;
  const std::uint32_t number_width = type == ColumnType::tiny ? 1 : 21;
  std::string payload;
  put_string(payload, "def");
  payload.append(3, '\0');  // Of no database or table.
  put_string(payload, name);
  put_string(payload, name);
  put_length(payload, 12);
  put_little_endian(payload, is_text ? utf8mb4 : binary, 2);
  put_little_endian(payload, is_text ? UINT16_MAX : number_width, 4);
  put_little_endian(payload, static_cast<std::uint8_t>(type), 3);  // And no flags.
  put_little_endian(payload, type == ColumnType::float64 ? any_decimals : 0, 3);
  return payload;
}

std::string prepared_payload(std::uint32_t statement, std::size_t columns, std::size_t parameters) {
  std::string payload(1, ok_marker);
  put_little_endian(payload, statement, 4);
  put_little_endian(payload, columns, 2);
  put_little_endian(payload, parameters, 2);
  payload.append(3, '\0');
  return payload;
}

}  // namespace cistern::protocol::mysql
