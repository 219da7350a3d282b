// What a PostgreSQL server says, for where Cistern speaks as one.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace cistern::protocol::postgres {

inline constexpr std::string_view authentication_ok{"R\0\0\0\x08\0\0\0\0", 9};
inline constexpr std::string_view close_complete{"3\0\0\0\4", 5};

struct FieldDescription {
  std::string_view name;
  std::uint32_t type = 0;
  bool binary = false;
};

// Empty unless the startup packet asks for more than version 3.0 has.
std::string negotiate_version(std::string_view startup_packet);
std::string encode_parameter_status(std::string_view name, std::string_view value);
std::string encode_ready(char status);
std::string encode_row_description(std::span<const FieldDescription> fields);
std::string encode_row(std::span<const std::optional<std::string>> values);
std::string encode_completion(std::string_view tag);

}  // namespace cistern::protocol::postgres
