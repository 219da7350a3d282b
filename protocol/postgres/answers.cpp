#include "protocol/postgres/answers.hpp"

#include "protocol/postgres/messages.hpp"

namespace cistern::protocol::postgres {

std::string negotiate_version(std::string_view startup_packet) {
  constexpr std::uint32_t version = 3U << 16U;
  Reader reader(startup_packet);
  reader.bytes(4);
  const bool newer = reader.big_endian(4) != version;
  std::string unknown;
  std::uint32_t count = 0;
  for (auto name = reader.c_string(); !name.empty(); name = reader.c_string()) {
    reader.c_string();
    if (!name.starts_with("_pq_.")) continue;
    put_c_string(unknown, name);
    ++count;
  }
  if (!newer && count == 0) return {};
  std::string body;
  put_big_endian(body, version, 4);
  put_big_endian(body, count, 4);
  return encode('v', body + unknown);
}

std::string encode_parameter_status(std::string_view name, std::string_view value) {
  std::string body;
  put_c_string(body, name);
  put_c_string(body, value);
  return encode('S', body);
}

std::string encode_ready(char status) { return encode('Z', {&status, 1}); }

std::string encode_row_description(std::span<const FieldDescription> fields) {
  std::string body;
  put_big_endian(body, fields.size(), 2);
  for (const FieldDescription& field : fields) {
    put_c_string(body, field.name);
    body.append(6, '\0');  // Of no table.
    put_big_endian(body, field.type, 4);
    body.append(6, '\xFF');  // Of no fixed size, and with no modifier.
    put_big_endian(body, field.binary ? 1 : 0, 2);
  }
  return encode('T', body);
}

std::string encode_row(std::span<const std::optional<std::string>> values) {
  std::string body;
  put_big_endian(body, values.size(), 2);
  for (const std::optional<std::string>& value : values) {
    put_big_endian(body, value ? value->size() : UINT32_MAX, 4);
    if (value) body.append(*value);
  }
  return encode('D', body);
}

std::string encode_completion(std::string_view tag) { return encode('C', std::string(tag) + '\0'); }

}  // namespace cistern::protocol::postgres
