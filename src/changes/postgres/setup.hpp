// What a PostgreSQL server must have for a feed, and what a feed must leave for others.
#pragma once

#include <string>
#include <vector>

#include "catalog/postgres/connection.hpp"

namespace cistern::changes::postgres {

inline constexpr const char* slot_prefix = "cistern_";

// A feed's confirmations would let commits through that no real standby has.
inline constexpr const char* counts_as_standby = R"(current_setting('synchronous_standby_names') ~* '\*|cistern')";

std::vector<std::string> problems_of(catalog::postgres::Connection& connection, const std::string& publication);

// Empty if two WAL senders and two slots would be left for standbys after so many more are taken.
std::string shortage(catalog::postgres::Connection& connection, int senders, int slots);

// Names the transaction that a new slot has to wait for.
std::string oldest_writer(catalog::postgres::Connection& connection);

}  // namespace cistern::changes::postgres
