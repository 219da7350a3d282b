// Durations, sizes, counts and digests as people write them. Each parser throws `Mistake`.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace cistern::rules {

// "500ms", "10 s", "1.5h", "1h30m", "2 days". A number needs its unit. At most 3,650 days.
std::chrono::milliseconds parse_duration(std::string_view text);
// The shortest exact form, such as "1h30m".
std::string format_duration(std::chrono::milliseconds duration);

// "256MB", "10 MB", "1GiB", "512Mi", "1.5g". Every unit is a power of 1,024, as in both databases' own settings.
// A bare number counts bytes.
std::size_t parse_size(std::string_view text);

// A whole number from `least` to `most`.
unsigned parse_count(std::string_view text, unsigned least, unsigned most);

// 16 hex digits, with or without "0x".
std::uint64_t parse_digest(std::string_view text);
// With "0x", in lower case.
std::string format_digest(std::uint64_t digest);

}  // namespace cistern::rules
