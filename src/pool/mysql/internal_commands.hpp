// Internal queries in MySQL's protocol.
#pragma once

#include <string>

#include "pool/internal_queries.hpp"
#include "protocol/mysql/reply.hpp"

namespace cistern::pool::mysql {

std::string encode(const InternalQuery& query, std::uint64_t capabilities);
protocol::mysql::Reply::Shape reply_shape(const InternalQuery& query);

// Takes a packet of the reply to the oldest query, which `reply` has just taken for `part`. A row that is kept must be
// whole. For `Keep::reply`, the caller appends the bytes as they stream.
void collect(InternalQueries& queries, const protocol::mysql::Packet& packet, protocol::mysql::Reply::Part part,
             const protocol::mysql::Reply& reply);

}  // namespace cistern::pool::mysql
