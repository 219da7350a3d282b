// MariaDB's row events do not say which connection wrote them. So that a change feed can tell Cistern's commits from
// others, the server is asked to report the GTID of each in its OK packet.
#pragma once

#include <string_view>

#include "pool/account_state.hpp"
#include "protocol/mysql/packets.hpp"

namespace cistern::pool::mysql {

inline constexpr std::string_view gtid_variable = "last_gtid";
inline constexpr std::string_view tracked_list_variable = "session_track_system_variables";
inline constexpr std::string_view report_gtids_query =
    "SET session_track_system_variables = IF(@@session_track_system_variables RLIKE '[*]|last_gtid', "
    "@@session_track_system_variables, CONCAT_WS(',', NULLIF(@@session_track_system_variables, SPACE(0)), "
    "'last_gtid'))";

// What a login asks of the server for this, whether or not the client does.
inline std::uint64_t tracking_capability(Flavour flavour, std::uint64_t offered) {
  return flavour == Flavour::mariadb ? offered & protocol::mysql::capability::session_track : 0;
}

}  // namespace cistern::pool::mysql
