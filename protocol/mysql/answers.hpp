// The payloads that a MySQL server sends, for where Cistern speaks as one.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace cistern::protocol::mysql {

enum class ColumnType : std::uint8_t { tiny = 1, float64 = 5, int64 = 8, text = 253 };

void put_string(std::string& out, std::string_view text);

// A `warning` is counted, and is the text that an interactive client prints.
std::string ok_payload(std::uint16_t status, std::uint64_t affected = 0, std::string_view warning = {});
std::string eof_payload(std::uint16_t status);
std::string column_payload(std::string_view name, ColumnType type);
std::string prepared_payload(std::uint32_t statement, std::size_t columns, std::size_t parameters);

}  // namespace cistern::protocol::mysql
