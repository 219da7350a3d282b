#include "pool/mysql/internal_commands.hpp"

#include "protocol/mysql/commands.hpp"

namespace cistern::pool::mysql {

using protocol::mysql::Command;
using protocol::mysql::Reply;

std::string encode(const InternalQuery& query, std::uint64_t capabilities) {
  switch (query.kind) {
    case InternalQuery::Kind::statement:
    case InternalQuery::Kind::script: return protocol::mysql::encode_query(query.text, capabilities);
    case InternalQuery::Kind::prepare: return protocol::mysql::encode(Command::prepare, query.text);
    case InternalQuery::Kind::use_database: return protocol::mysql::encode(Command::init_db, query.text);
    case InternalQuery::Kind::ping: return protocol::mysql::encode(Command::ping);
    case InternalQuery::Kind::reset_connection: return protocol::mysql::encode(Command::reset_connection);
    case InternalQuery::Kind::packet: break;
  }
  return query.text;
}

Reply::Shape reply_shape(const InternalQuery& query) {
  return query.kind == InternalQuery::Kind::prepare ? Reply::Shape::prepared : Reply::Shape::results;
}

void collect(InternalQueries& queries, const protocol::mysql::Packet& packet, Reply::Part part, const Reply& reply) {
  InternalResult& result = queries.result();
  if (part == Reply::Part::row && queries.keeps() == InternalQuery::Keep::row)
    result.row = protocol::mysql::decode_row(packet.payload()).value_or(std::vector<std::string>());
  if (part == Reply::Part::column && queries.keeps() == InternalQuery::Keep::row)
    result.columns.emplace_back(packet.payload());
  if (part == Reply::Part::error) result.error = packet.payload();
  result.rows = reply.rows();
  result.statement_id = reply.statement_id();
  result.status = reply.ending().status;
}

}  // namespace cistern::pool::mysql
