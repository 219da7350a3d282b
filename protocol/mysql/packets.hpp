// Framing of MySQL's client/server protocol, and the packets that end a reply.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/bytes.hpp"

namespace cistern::protocol::mysql {

inline constexpr std::size_t header_size = 4;
inline constexpr std::size_t nonce_size = 20;
// A payload of this size goes on in the next packet.
inline constexpr std::size_t max_payload = 0xFF'FFFF;

// MariaDB's own flags are in the upper half.
namespace capability {
inline constexpr std::uint64_t not_mariadb = 1U << 0U;
inline constexpr std::uint64_t connect_with_database = 1U << 3U;
inline constexpr std::uint64_t protocol_41 = 1U << 9U;
inline constexpr std::uint64_t tls = 1U << 11U;
inline constexpr std::uint64_t secure_connection = 1U << 15U;
inline constexpr std::uint64_t plugin_auth = 1U << 19U;
inline constexpr std::uint64_t connect_attributes = 1U << 20U;
inline constexpr std::uint64_t long_auth_data = 1U << 21U;
inline constexpr std::uint64_t session_track = 1U << 23U;
inline constexpr std::uint64_t deprecate_eof = 1U << 24U;
inline constexpr std::uint64_t query_attributes = 1U << 27U;
inline constexpr std::uint64_t extended_metadata = std::uint64_t{1} << 35U;
}  // namespace capability

namespace status {
inline constexpr std::uint16_t in_transaction = 0x0001;
inline constexpr std::uint16_t autocommit = 0x0002;
inline constexpr std::uint16_t more_results = 0x0008;
inline constexpr std::uint16_t cursor_exists = 0x0040;
inline constexpr std::uint16_t last_row_sent = 0x0080;
inline constexpr std::uint16_t no_backslash_escapes = 0x0200;
inline constexpr std::uint16_t read_only_transaction = 0x2000;
inline constexpr std::uint16_t state_changed = 0x4000;
inline constexpr std::uint16_t ansi_quotes = 0x8000;
// These describe the connection; the others describe one reply.
inline constexpr std::uint16_t of_connection =
    in_transaction | autocommit | no_backslash_escapes | read_only_transaction | ansi_quotes;
}  // namespace status

inline constexpr std::uint8_t ok_marker = 0x00;
inline constexpr std::uint8_t local_file_marker = 0xFB;
inline constexpr std::uint8_t eof_marker = 0xFE;
inline constexpr std::uint8_t error_marker = 0xFF;

// A packet, of which only the start may have arrived.
struct Packet {
  std::uint8_t sequence = 0;
  std::size_t size = 0;    // With the header.
  std::string_view bytes;  // As much as has arrived.

  [[nodiscard]] bool complete() const { return bytes.size() == size; }
  [[nodiscard]] bool continues() const { return size == header_size + max_payload; }
  [[nodiscard]] std::string_view payload() const { return bytes.substr(header_size); }
  [[nodiscard]] std::uint8_t marker() const { return Reader(payload()).byte(); }
};

// Nothing until the header and the payload's first byte, if it has one, have arrived.
inline std::optional<Packet> peek(std::string_view input) {
  Reader reader(input);
  const std::size_t length = reader.little_endian(3);
  const std::uint8_t sequence = reader.byte();
  if (!reader.ok() || (length > 0 && reader.rest().empty())) return std::nullopt;
  return Packet{sequence, header_size + length, input.substr(0, header_size + length)};
}

std::uint64_t read_length(Reader& reader);
std::string_view read_string(Reader& reader);
void put_length(std::string& out, std::uint64_t value);

// An OK or an EOF packet.
struct Ending {
  std::uint16_t status = 0;
  std::uint16_t warnings = 0;
  std::size_t status_offset = 0;  // In the payload.
  std::uint64_t affected = 0;
  std::uint64_t insert_id = 0;
};
std::optional<Ending> decode_ok(std::string_view payload);
std::optional<Ending> decode_eof(std::string_view payload);
// From the message in an UPDATE's OK packet, whose first number that is.
std::optional<std::uint64_t> matched_rows(std::string_view payload, const Ending& ending);

struct Error {
  std::uint16_t code = 0;
  std::string_view sql_state;  // The general HY000 where the server gave none.
  std::string_view message;
};
Error decode_error(std::string_view payload);

struct Column {
  std::string_view name;  // A view into the payload.
  std::uint8_t type = 0;
  bool is_unsigned = false;
};
Column decode_column(std::string_view payload);
// The same definition under another name.
std::string rename_column(std::string_view payload, std::string_view name);

// A row of a text result. A NULL comes back empty.
std::optional<std::vector<std::string>> decode_row(std::string_view payload);

// Splits a payload of any size into packets.
std::string frame(std::uint8_t sequence, std::string_view payload);
// Before the greeting, a client expects no SQLSTATE: leave it empty.
std::string encode_error(std::uint8_t sequence, std::uint16_t code, std::string_view sql_state, std::string_view text);

}  // namespace cistern::protocol::mysql
