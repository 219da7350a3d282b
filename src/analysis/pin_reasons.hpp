#pragma once

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>

namespace cistern::analysis {

// What a statement may leave on its server connection that cannot follow the client to another. Those that are hardest
// to end come first.
enum class PinReason : std::uint8_t {
  other,
  unknown_code,        // Which may also do all that `Effects::sets` and the flags beside it describe.
  connection_id,       // Whoever learns it may use it to cancel.
  settings,            // One that cannot be read back or set again.
  user_variable,       // Likewise, for its name.
  statement_overflow,  // More prepared statements than Cistern keeps.
  backup_lock,
  large_variable,
  temporary_object,
  listen,
  named_lock,
  held_cursor,
  prepared_statement,
  xa,
  read_lock,         // FLUSH ... WITH READ LOCK or FOR EXPORT.
  table_lock,        // LOCK TABLES.
  next_transaction,  // MySQL keeps a level, an access mode or a savepoint for a transaction that has not begun.
};

class PinReasons {
 public:
  constexpr PinReasons() = default;
  constexpr PinReasons(std::initializer_list<PinReason> reasons) {
    for (const PinReason reason : reasons) bits_ |= 1U << static_cast<unsigned>(reason);
  }
  static constexpr PinReasons all() { return PinReasons(UINT32_MAX); }

  constexpr PinReasons operator|(PinReasons other) const { return PinReasons(bits_ | other.bits_); }
  constexpr PinReasons operator&(PinReasons other) const { return PinReasons(bits_ & other.bits_); }
  constexpr PinReasons operator-(PinReasons other) const { return PinReasons(bits_ & ~other.bits_); }
  constexpr bool operator==(const PinReasons&) const = default;
  constexpr void add(PinReasons other) { *this = *this | other; }
  constexpr void remove(PinReasons other) { *this = *this - other; }

  [[nodiscard]] constexpr bool any() const { return bits_ != 0; }
  [[nodiscard]] constexpr bool has(PinReason reason) const { return (*this & PinReasons{reason}).any(); }
  // Only if there is any.
  [[nodiscard]] constexpr PinReason first() const { return static_cast<PinReason>(std::countr_zero(bits_)); }

 private:
  constexpr explicit PinReasons(std::uint32_t bits) : bits_(bits) {}

  std::uint32_t bits_ = 0;
};

// MySQL cannot list what a session holds, so its temporary tables, locks and prepared statements are followed by name.
struct HeldObject {
  PinReason kind = PinReason::other;
  std::string name;  // A table's is qualified and quoted. Empty if it is not known, or if a parameter gives it.
  std::optional<std::uint32_t> parameter;

  auto operator<=>(const HeldObject&) const = default;
};

}  // namespace cistern::analysis
