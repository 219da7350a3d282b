// PostgreSQL's frontend/backend protocol, version 3. A decoder returns nothing for a malformed message.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "protocol/bytes.hpp"
#include "protocol/parameter.hpp"
#include "protocol/row_run.hpp"

namespace cistern::protocol::postgres {

inline constexpr std::size_t header_size = 5;
// The server's own limits.
inline constexpr std::size_t max_startup_size = 10'000;
inline constexpr std::size_t max_message_size = std::size_t{1} << 30U;

// A message, of which only the start may have arrived.
struct Message {
  char type = 0;
  std::size_t size = 0;    // With the header. Less than `header_size` when the length is senseless.
  std::string_view bytes;  // As much as has arrived.

  [[nodiscard]] bool complete() const { return bytes.size() == size; }
  [[nodiscard]] std::string_view body() const { return bytes.substr(header_size); }
};

// Nothing until the header has arrived.
inline std::optional<Message> peek(std::string_view input) {
  if (input.size() < header_size) return std::nullopt;
  const std::size_t size = Reader(input.substr(1)).big_endian(4) + 1;
  return Message{input[0], size, input.substr(0, size)};
}

// The DataRows at the start of `input`.
RowRun leading_rows(std::string_view input);

struct Startup {
  enum class Kind : std::uint8_t { login, tls, gss, cancel, unsupported_version };
  Kind kind = Kind::login;
  std::string_view user;
  std::string_view database;
  std::vector<std::pair<std::string_view, std::string_view>> parameters;  // The others.
  std::string_view cancel_key;  // The body of the BackendKeyData that it names.
};
// `packet` starts with its length.
std::optional<Startup> decode_startup(std::string_view packet);

// What an authentication message says, as far as Cistern tells them apart.
enum class Authentication : std::uint32_t {
  accepted = 0,
  password = 3,
  md5 = 5,
  sasl = 10,
  challenge = 11,
  signature = 12
};

struct Parse {
  std::string_view name;
  std::string_view text;
  std::string_view types;  // Four bytes for each.
};
std::optional<Parse> decode_parse(std::string_view body);

struct Bind {
  std::string_view portal;
  std::string_view statement;
  std::string_view arguments;  // Formats, values and result formats.
};
std::optional<Bind> decode_bind(std::string_view body);
bool decode_parameters(std::string_view arguments, std::string_view types, std::vector<Parameter>& out);
// The same arguments with every value left out. They must be well formed.
std::string without_values(std::string_view arguments);

struct Execute {
  std::string_view portal;
  std::uint32_t row_limit = 0;
};
std::optional<Execute> decode_execute(std::string_view body);

// What a Describe or a Close names.
struct Target {
  bool is_portal = false;
  std::string_view name;
};
std::optional<Target> decode_target(std::string_view body);

std::optional<std::string_view> decode_query(std::string_view body);
// From the body of a CommandComplete.
std::uint64_t affected_rows(std::string_view body);
// A NULL comes back empty.
std::optional<std::vector<std::string>> decode_row(std::string_view body);

inline constexpr std::string_view sync{"S\0\0\0\4", header_size};
inline constexpr std::string_view flush{"H\0\0\0\4", header_size};
inline constexpr std::string_view parse_complete{"1\0\0\0\4", header_size};
inline constexpr std::string_view bind_complete{"2\0\0\0\4", header_size};

inline constexpr std::string_view tls_request{"\0\0\0\x08\x04\xd2\x16\x2f", 8};

// Of an ErrorResponse's body, the field with this letter.
std::string_view error_field(std::string_view body, char letter);

std::string encode_startup(const Startup& startup);
std::string encode_describe(const Target& target);
std::string encode(char type, std::string_view body);
std::string encode(const Parse& parse);
std::string encode(const Bind& bind);
std::string encode(const Execute& execute);
std::string encode_close(const Target& target);
std::string encode_query(std::string_view text);
std::string encode_error(std::string_view severity, std::string_view sql_state, std::string_view text,
                         std::string_view routine = {});

}  // namespace cistern::protocol::postgres
