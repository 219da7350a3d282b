// What a MySQL client sends after login. A decoder returns nothing for a malformed command.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/parameter.hpp"

namespace cistern::protocol::mysql {

enum class Command : std::uint8_t {
  quit = 0x01,
  init_db = 0x02,
  query = 0x03,
  field_list = 0x04,
  refresh = 0x07,
  shutdown = 0x08,
  statistics = 0x09,
  process_info = 0x0A,
  process_kill = 0x0C,
  debug = 0x0D,
  ping = 0x0E,
  change_user = 0x11,
  binlog_dump = 0x12,
  register_replica = 0x15,
  prepare = 0x16,
  execute = 0x17,
  send_long_data = 0x18,
  close = 0x19,
  reset = 0x1A,
  set_option = 0x1B,
  fetch = 0x1C,
  binlog_dump_gtid = 0x1E,
  reset_connection = 0x1F,
  bulk_execute = 0xFA,
};

// MariaDB's name for the statement prepared last.
inline constexpr std::uint32_t last_statement = 0xFFFF'FFFF;

std::string encode(Command command, std::string_view argument = {});
std::string encode_query(std::string_view text, std::uint64_t capabilities);

// The text, without query attributes.
std::optional<std::string_view> decode_query(std::string_view payload, std::uint64_t capabilities);

// The number after the command byte: a statement, or the connection to kill.
std::optional<std::uint32_t> decode_id(std::string_view payload);

struct Execute {
  bool opens_cursor = false;
  std::string_view head;   // Everything before the flag that says whether types follow.
  std::string_view nulls;  // A bitmap.
  std::string_view types;  // Empty when the client relies on those that it sent before.
  std::string_view values;
  std::uint64_t count = 0;  // Parameters and query attributes.
};
std::optional<Execute> decode_execute(std::string_view payload, std::uint64_t parameters, std::uint64_t capabilities);
bool decode_parameters(const Execute& execute, std::string_view types, std::uint64_t capabilities,
                       std::vector<Parameter>& out);
// The same execution, with its types spelled out.
std::string encode_with_types(const Execute& execute, std::string_view types);

}  // namespace cistern::protocol::mysql
