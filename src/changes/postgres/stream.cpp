#include <libpq-fe.h>
#include <poll.h>

#include <mutex>
#include <sstream>

#include "catalog/loader.hpp"
#include "catalog/names.hpp"
#include "catalog/postgres/connection.hpp"
#include "catalog/server_identity.hpp"
#include "changes/postgres/messages.hpp"
#include "changes/postgres/setup.hpp"
#include "protocol/crypto.hpp"

namespace cistern::changes {
namespace postgres {
namespace {

using catalog::enclosed;
using catalog::Failure;
using catalog::postgres::Connection;

constexpr std::chrono::milliseconds longest_read{20};
// A slot keeps the WAL from the start of the oldest open write. A feed that nobody asked for must not fill the disk.
constexpr std::uint64_t max_kept_wal = std::uint64_t{1} << 30U;

// XMIN:XMAX:RUNNING,RUNNING. The feed gives only the low half of an id.
class Snapshot {
 public:
  explicit Snapshot(const std::string& text) {
    std::istringstream in(text);
    std::uint64_t id = 0;
    char separator = 0;
    in >> id >> separator >> id;
    next_ = static_cast<std::uint32_t>(id);
    while (in >> separator >> id) running_.insert(static_cast<std::uint32_t>(id));
  }

  bool operator()(const Commit& commit) const {
    const auto id = static_cast<std::uint32_t>(commit.id);
    return static_cast<std::int32_t>(id - next_) < 0 && !running_.contains(id);
  }

 private:
  std::uint32_t next_ = 0;
  std::set<std::uint32_t> running_;
};

void require_room(Connection& connection, int senders, int slots) {
  if (const std::string problem = shortage(connection, senders, slots); !problem.empty())
    throw Failure(Failure::Kind::no_room, problem);
}

// Takes a WAL sender. Another instance may have taken one meanwhile, so they are counted again.
Connection open_sender(Connection& plain, const Origin& origin) {
  if (const std::vector<std::string> problems = problems_of(plain, origin.publication); !problems.empty())
    throw Failure(Failure::Kind::denied, problems.front());
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  require_room(plain, 1, 1);
  Connection sender(origin.backend, origin.database, origin.stop, "database");
  require_room(plain, 0, 1);
  return sender;
}

std::uint64_t identity_at(Connection& connection) {
  return protocol::hash(connection.query("SELECT " + std::string(catalog::postgres_identity)).at(0).text(0));
}

class PostgresStream final : public Stream {
 public:
  explicit PostgresStream(const Origin& origin)
      : publication_(origin.publication),
        plain_(origin.backend, origin.database, origin.stop),
        feed_(open_sender(plain_, origin)),
        mode_(origin.mode),
        identity_(identity_at(feed_)),
        decoder_(
            origin.schema, [this](const catalog::Name& name) { return identity_of(name); },
            plain_.query("SHOW server_encoding").at(0).text(0) == "UTF8") {
    if (identity_at(plain_) != identity_) throw Failure(Failure::Kind::unreachable, "the host name has just moved");
    create_slot(origin.patience);
    const std::string options = publication_.empty() ? ""
                                                     : " (proto_version '1', publication_names " +
                                                           enclosed(enclosed(publication_, '"'), '\'') + ")";
    if (PQsendQuery(handle(), ("START_REPLICATION SLOT " + slot_ + " LOGICAL 0/0" + options).c_str()) == 0) fail();
    while (PQflush(handle()) >= 0 && PQisBusy(handle()) != 0) {
      catalog::wait_for_socket(PQsocket(handle()), POLLIN, Clock::now() + catalog::connect_timeout, origin.stop,
                               feed_.destination());
      if (PQconsumeInput(handle()) == 0) fail();
    }
    const std::unique_ptr<PGresult, decltype(&PQclear)> result(PQgetResult(handle()), PQclear);
    if (PQresultStatus(result.get()) != PGRES_COPY_BOTH) fail();
  }

  void read(Clock::time_point until, std::vector<Commit>& commits) override {
    if (take_messages(commits)) return;
    pollfd wanted{PQsocket(handle()), POLLIN, 0};
    poll(&wanted, 1,
         static_cast<int>(
             std::max<std::int64_t>(0, std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now()).count())));
    take_messages(commits);
  }

  [[nodiscard]] std::uint64_t passed() const override { return passed_; }

  [[nodiscard]] std::uint64_t server_identity() const override { return identity_; }

  LogStatus log_status() override {
    static const std::string query =
        "SELECT pg_current_wal_flush_lsn() - '0/0', pg_current_snapshot(), " + std::string(counts_as_standby) +
        ", (SELECT pg_current_wal_flush_lsn() - restart_lsn FROM pg_replication_slots WHERE slot_name = $1)";
    const catalog::Row row = plain_.query_prepared("look", query.c_str(), slot_).at(0);
    if (row.flag(2)) throw Failure(Failure::Kind::statement, "synchronous_standby_names now has *");
    if (mode_ == config::FeedMode::automatic && row.number(3) > max_kept_wal)
      throw Failure(Failure::Kind::statement, "its slot keeps over 1 GB of WAL");
    // The answer says how far the server has decoded, also when it has nothing to send.
    const bool is_behind = row.number(0) > passed_;
    if (std::exchange(confirmed_, passed_) != passed_ || is_behind) confirm(is_behind);
    if (is_behind) complete_last_record(row.number(0));
    return {row.number(0), Snapshot(row.text(1))};
  }

  std::string unfollowed() override {
    if (publication_.empty()) return {};
    return plain_
        .query(R"(
SELECT left(string_agg(n.nspname || '.' || c.relname, ', ' ORDER BY n.nspname, c.relname), 4000)
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.oid >= 16384 AND c.relkind IN ('r', 'm') AND c.relpersistence = 'p' AND NOT EXISTS (
  SELECT FROM pg_publication p JOIN pg_publication_tables t USING (pubname)
  WHERE pubname = $1 AND pubinsert AND pubupdate AND pubdelete AND pubtruncate AND to_jsonb(t) ->> 'rowfilter' IS NULL
    AND (quote_ident(t.schemaname) || '.' || quote_ident(t.tablename))::regclass IN (c.oid, pg_partition_root(c.oid))))",
               publication_)
        .at(0)
        .text(0);
  }

 private:
  [[nodiscard]] PGconn* handle() const { return feed_.handle(); }

  // The slot ends with its connection. Making it waits for the writes now running, and keeps WAL meanwhile.
  void create_slot(std::chrono::seconds patience) {
    feed_.query("SET statement_timeout = 0; SET lock_timeout = '" + std::to_string(patience.count()) + "s'");
    try {
      feed_.query("CREATE_REPLICATION_SLOT " + slot_ + " TEMPORARY LOGICAL " +
                  (publication_.empty() ? "test_decoding" : "pgoutput") + " NOEXPORT_SNAPSHOT");
    } catch (const Failure& failure) {
      if (failure.kind() != Failure::Kind::lock_timeout) throw;
      throw Failure(failure.kind(), "its slot waits for the open transaction of " + oldest_writer(plain_));
    }
    feed_.query("SET lock_timeout = 0");
    require_room(plain_, 0, 0);
  }

  // Until something commits, the server flushes only whole pages, and cannot decode a record that one of them cuts. On
  // a quiet server with an open write, an empty commit gets the rest flushed.
  void complete_last_record(std::uint64_t flushed) {
    constexpr std::uint64_t smallest_page = 1024;
    const bool is_stuck = std::exchange(last_flushed_, flushed) == flushed && flushed % smallest_page == 0;
    if (is_stuck && std::exchange(completed_at_, flushed) != flushed) plain_.query("SELECT txid_current()");
  }

  [[noreturn]] void fail() const {
    const std::unique_ptr<PGresult, decltype(&PQclear)> result(
        PQisBusy(handle()) == 0 ? PQgetResult(handle()) : nullptr, PQclear);
    const std::string text = PQerrorMessage(handle());
    throw Failure(Failure::Kind::unreachable,
                  text.empty() ? "the server ended the feed" : text.substr(0, text.find('\n')));
  }

  std::set<std::string> identity_of(const catalog::Name& name) {
    std::set<std::string> columns;
    for (const catalog::Row& row : plain_.query((R"(
SELECT a.attname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_index i ON i.indrelid = c.oid
  JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1])
WHERE c.relname = $1 AND n.nspname = )" + enclosed(name.schema, '\'') +
                                                 R"( AND i.indimmediate
  AND CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident END)")
                                                    .c_str(),
                                                name.name)) {
      columns.insert(row.text(0));
    }
    return columns;
  }

  // Returns whether there were any.
  bool take_messages(std::vector<Commit>& commits) {
    const Clock::time_point deadline = Clock::now() + longest_read;
    bool any = false;
    for (bool fresh = false; Clock::now() < deadline;) {
      char* bytes = nullptr;
      const int size = PQgetCopyData(handle(), &bytes, 1);
      const std::unique_ptr<char, decltype(&PQfreemem)> owned(bytes, PQfreemem);
      if (size < 0 || (size == 0 && !fresh && PQconsumeInput(handle()) == 0)) fail();
      if (size == 0 && fresh) break;
      fresh = size == 0;
      if (size > 0) on_message({bytes, bytes + size}, commits);
      any = any || size > 0;
    }
    return any;
  }

  void on_message(std::string_view message, std::vector<Commit>& commits) {
    protocol::Reader reader(message);
    const std::uint8_t type = reader.byte();
    const std::uint64_t position = reader.big_endian(8);
    reader.bytes(type == 'k' ? 8 : 16);
    if (type == 'k') {
      passed_ = std::max(passed_, position);
      if (reader.byte() != 0) confirm(false);
    } else if (std::optional<Commit> commit =
                   publication_.empty() ? decoder_.read_text(reader.rest()) : decoder_.read_binary(reader.rest())) {
      passed_ = std::max(passed_, position);
      commit->position = position;
      commits.push_back(std::move(*commit));
    }
  }

  // Lets the server drop its WAL.
  void confirm(bool wants_reply) {
    std::string message = "r";
    for (const std::uint64_t field : {confirmed_, confirmed_, std::uint64_t{0}, std::uint64_t{0}})
      protocol::put_big_endian(message, field, 8);
    message.push_back(wants_reply ? '\1' : '\0');
    if (PQputCopyData(handle(), message.data(), static_cast<int>(message.size())) < 0 || PQflush(handle()) < 0) fail();
  }

  std::string publication_;
  std::string slot_ = slot_prefix + protocol::to_hex(protocol::random_bytes(8));
  Connection plain_;
  Connection feed_;
  config::FeedMode mode_;
  std::uint64_t identity_;
  postgres::Decoder decoder_;
  std::uint64_t passed_ = 0;
  std::uint64_t last_flushed_ = 0;
  std::uint64_t completed_at_ = 0;
  std::uint64_t confirmed_ = 0;  // It moves only after a check that the feed is no synchronous standby.
};

}  // namespace
}  // namespace postgres

std::unique_ptr<Stream> open_postgres_stream(const Origin& origin) {
  return std::make_unique<postgres::PostgresStream>(origin);
}

}  // namespace cistern::changes
