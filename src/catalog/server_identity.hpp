// SQL expressions whose value tells one server from another, whoever asks and under whatever settings.
#pragma once

#include <string_view>

namespace cistern::catalog {

// A promoted standby keeps its primary's system identifier, so only the start time differs.
inline constexpr std::string_view postgres_identity =
    "pg_catalog.encode(pg_catalog.timestamptz_send(pg_catalog.pg_postmaster_start_time()), 'hex')";

inline constexpr std::string_view mysql_identity =
    "CONCAT_WS(_binary' ', @@hostname, CAST(@@port AS BINARY), CAST(@@global.server_id AS BINARY), @@datadir)";

}  // namespace cistern::catalog
