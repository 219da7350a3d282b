#include "session/mysql/pin_check.hpp"

#include <algorithm>
#include <array>

#include "protocol/crypto.hpp"

namespace cistern::session::mysql {
namespace {

// The server shows a session its own temporary table whatever its privileges, so a denial means that there is none.
bool shows_no_temporary_table(const pool::InternalResult& result) {
  constexpr std::array<std::uint16_t, 4> missing_or_denied{1044, 1049, 1142, 1146};
  if (!result.succeeded) return std::ranges::count(missing_or_denied, wire::decode_error(result.error).code) > 0;
  return result.row.size() > 1 && result.row[1].starts_with("CREATE ") &&
         !result.row[1].starts_with("CREATE TEMPORARY");
}

}  // namespace

void check_pins(SessionState& state, pool::Pins& pins) {
  const pool::PinReasons doubts = pins.doubts();
  pins.asked();
  std::vector<pool::HeldObject> locks;
  std::string query = "SELECT 1";
  for (const pool::HeldObject& object : pins.objects()) {
    if (!doubts.has(object.kind)) continue;
    if (object.kind == pool::PinReason::named_lock) {
      locks.push_back(object);
      query +=
          ", CAST(IS_USED_LOCK(_utf8mb4 X'" + protocol::to_hex(object.name) + "') <=> CONNECTION_ID() AS BINARY) c";
      continue;
    }
    state.channel.run(
        pool::InternalQuery::asking("SHOW CREATE TABLE " + object.name, [&pins, object](const auto& result) {
          if (shows_no_temporary_table(result)) pins.release(object);
        }));
  }
  const auto release = [&state, &pins, locks](const pool::InternalResult& result) {
    state.diagnostics.server_has_warnings = false;
    for (std::size_t column = 1; column < std::min(result.row.size(), locks.size() + 1); ++column) {
      if (result.row[column] == "0") pins.release(locks[column - 1]);
    }
  };
  // Its table clears the error of a question before it.
  state.channel.run(pool::InternalQuery::asking(query + " FROM (SELECT 1) t LIMIT 1", release));
}

}  // namespace cistern::session::mysql
