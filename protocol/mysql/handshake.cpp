#include "protocol/mysql/handshake.hpp"

#include "protocol/mysql/packets.hpp"

namespace cistern::protocol::mysql {
namespace {

constexpr std::uint64_t bit(unsigned index) { return std::uint64_t{1} << index; }

// A list of what is known, so that a flag from a later server is never offered. Left out are compression (5, 26),
// TLS (11), optional metadata (25), and MariaDB's progress reports (32), COM_MULTI (33) and cached metadata (36).
constexpr std::uint64_t followed = ((bit(25) - 1) & ~bit(5) & ~capability::tls) | capability::query_attributes |
                                   bit(28) /* multi-factor login */ | bit(34) /* bulk execution */ |
                                   capability::extended_metadata;

// Where one part of the capability flags stands in a payload.
struct Field {
  std::size_t offset;
  std::size_t size;
  unsigned shift;
};

// Clears the field's flags that are not in `allowed`, and returns those that are left.
std::uint64_t restrict(std::string& payload, Field field, std::uint64_t allowed) {
  const std::uint64_t flags = Reader(std::string_view(payload).substr(field.offset)).little_endian(field.size);
  const std::uint64_t kept = (flags << field.shift) & allowed;
  std::string bytes;
  put_little_endian(bytes, kept >> field.shift, field.size);
  payload.replace(field.offset, field.size, bytes);
  return kept;
}

void set_flags(std::string& payload, std::size_t offset, std::uint64_t flags) {
  for (; flags != 0; flags >>= 8U, ++offset)
    payload[offset] = static_cast<char>(static_cast<std::uint8_t>(payload[offset]) | flags);
}

std::string_view read_auth_data(Reader& reader, std::uint64_t capabilities) {
  if ((capabilities & capability::long_auth_data) != 0) return read_string(reader);
  return (capabilities & capability::secure_connection) != 0 ? reader.bytes(reader.byte()) : reader.c_string();
}

}  // namespace

std::optional<Greeting> restrict_greeting(std::string_view payload, bool with_tls) {
  Reader reader(payload);
  const std::uint8_t protocol_version = reader.byte();
  Greeting greeting{.version = std::string(reader.c_string())};
  greeting.is_mariadb = greeting.version.find("MariaDB") != std::string::npos;
  greeting.connection_id = static_cast<std::uint32_t>(reader.little_endian(4));
  greeting.nonce = reader.bytes(9).substr(0, 8);
  const std::size_t flags = payload.size() - reader.rest().size();
  greeting.offers_tls = (reader.little_endian(2) & capability::tls) != 0;
  greeting.collation = reader.byte();
  greeting.status = static_cast<std::uint16_t>(reader.little_endian(2));
  reader.bytes(13);
  if (!reader.ok() || protocol_version != 10) return std::nullopt;
  greeting.nonce += reader.bytes(13).substr(0, 12);
  greeting.plugin = reader.c_string();

  greeting.payload = payload;
  for (const Field field : {Field{flags, 2, 0}, Field{flags + 5, 2, 16}, Field{flags + 14, 4, 32}}) {
    greeting.capabilities |= restrict(greeting.payload, field, followed);
  }
  if (with_tls) set_flags(greeting.payload, flags, capability::tls);
  return greeting;
}

std::optional<Login> restrict_login(std::string_view payload, std::uint64_t offered, std::uint64_t added) {
  constexpr std::size_t fixed_size = 32;
  const std::uint64_t asked = Reader(payload).little_endian(4);
  if (payload.size() < fixed_size || (asked & capability::protocol_41) == 0) return std::nullopt;
  if ((asked & capability::tls) != 0 && payload.size() == fixed_size) return Login{.asks_for_tls = true};

  Login login{.payload = std::string(payload)};
  login.capabilities = restrict(login.payload, {0, 4, 0}, offered | capability::not_mariadb);
  const bool extended = (login.capabilities & capability::not_mariadb) == 0;
  login.capabilities |= restrict(login.payload, {28, 4, 32}, extended ? offered : 0);

  set_flags(login.payload, 0, added);

  Reader reader(payload.substr(fixed_size));
  login.user = reader.c_string();
  login.proof = read_auth_data(reader, login.capabilities);
  if (!reader.ok()) return std::nullopt;
  if ((login.capabilities & capability::connect_with_database) != 0) login.database = reader.c_string();
  return login;
}

std::optional<ChangeUser> decode_change_user(std::string_view payload, std::uint64_t capabilities) {
  Reader reader(payload);
  reader.byte();
  ChangeUser change{.user = reader.c_string()};
  change.proof = read_auth_data(reader, capabilities & ~capability::long_auth_data);
  change.database = reader.c_string();
  if (!reader.ok()) return std::nullopt;
  change.collation = static_cast<std::uint8_t>(reader.little_endian(2));
  change.plugin = reader.c_string();
  return change;
}

}  // namespace cistern::protocol::mysql
