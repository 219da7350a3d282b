#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace cistern::protocol {

// A cursor over untrusted bytes. Reading past the end gives zeros and empty strings and clears `ok()`, so a decoder
// reads all its fields and checks once. Inlined, a read of a fixed size is a few instructions.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] bool at_end() const { return ok_ && rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  [[gnu::always_inline]] std::string_view bytes(std::uint64_t size) {
    if (size > rest_.size()) return fail();
    const std::string_view taken(rest_.begin(), rest_.begin() + size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view c_string() {
    const std::size_t end = rest_.find('\0');
    if (end == std::string_view::npos) return fail();
    std::string_view text = bytes(end + 1);
    text.remove_suffix(1);
    return text;
  }

  [[gnu::always_inline]] std::uint8_t byte() { return static_cast<std::uint8_t>(big_endian(1)); }

  [[gnu::always_inline]] std::uint64_t big_endian(std::size_t size) {
    std::uint64_t value = 0;
    for (const char c : bytes(size)) value = (value << 8U) | static_cast<std::uint8_t>(c);
    return value;
  }

  [[gnu::always_inline]] std::uint64_t little_endian(std::size_t size) {
    std::uint64_t value = 0;
    unsigned shift = 0;
    for (const char c : bytes(size)) {
      value |= std::uint64_t{static_cast<std::uint8_t>(c)} << shift;
      shift += 8;
    }
    return value;
  }

  std::string_view fail() {
    ok_ = false;
    rest_ = {};
    return {};
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

// Reads the low `size` bytes of `value` as two's complement.
inline std::int64_t sign_extend(std::uint64_t value, std::size_t size) {
  const std::uint64_t sign = std::uint64_t{1} << ((size * 8) - 1);
  return static_cast<std::int64_t>((value ^ sign) - sign);
}

inline void put_big_endian(std::string& out, std::uint64_t value, std::size_t size) {
  for (std::size_t i = size; i-- > 0;) out.push_back(static_cast<char>(value >> (8 * i)));
}

inline void put_little_endian(std::string& out, std::uint64_t value, std::size_t size) {
  for (std::size_t i = 0; i < size; ++i) out.push_back(static_cast<char>(value >> (8 * i)));
}

inline void put_c_string(std::string& out, std::string_view text) { out.append(text).push_back('\0'); }

}  // namespace cistern::protocol
