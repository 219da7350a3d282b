#include <mysql.h>
#include <sys/socket.h>
#include <unistd.h>
// It needs the other first.
#include <mariadb_rpl.h>

#include <condition_variable>
#include <thread>
#include <utility>

#include "catalog/mysql/connection.hpp"
#include "catalog/names.hpp"
#include "catalog/server_identity.hpp"
#include "changes/mysql/events.hpp"
#include "protocol/crypto.hpp"

namespace cistern::changes {
namespace mysql {
namespace {

using catalog::Failure;
using catalog::mysql::Connection;

constexpr std::size_t max_waiting_bytes = std::size_t{1} << 20U;

catalog::Row end_of_log(Connection& connection) {
  const catalog::Rows rows = connection.binary_log_status();
  if (rows.empty()) throw Failure(Failure::Kind::statement, "the server has no binary log; see cistern check");
  return rows.front();
}

std::uint64_t position_in(const catalog::Row& status) { return position_of(status.text(0), status.number(1)); }

constexpr const char* unlogged_replication =
    "the server is a replica that does not log what it replicates. Set log_slave_updates in its configuration, and "
    "restart it";

// Whether rows can arrive from another server, also through Galera or Aurora's storage.
bool replicates(Connection& connection) {
  return connection
      .query(
          "SELECT @@innodb_read_only OR EXISTS (SELECT 1 FROM information_schema.PROCESSLIST "
          "WHERE USER = 'system user' AND COMMAND <> 'Daemon')")
      .at(0)
      .flag(0);
}

std::vector<std::string> problems_of(Connection& connection) {
  const catalog::Row server =
      connection.query("SELECT @@log_bin, CURRENT_USER(), @@log_slave_updates AND NOT @@innodb_read_only").at(0);
  const std::string account = server.text(1);
  const std::size_t at = account.rfind('@');
  std::vector<std::string> problems;
  if (!server.flag(0))
    problems.emplace_back(
        "the server has no binary log. Set log_bin and binlog_format = ROW in its configuration, and restart it");
  std::string grants;
  for (const catalog::Row& row : connection.query("SHOW GRANTS"))
    grants += row.text(0).find(" ON *.* ") != std::string::npos ? row.text(0) : "";
  const auto has = [&](std::string_view privilege) { return grants.find(privilege) != std::string::npos; };
  if (!has("ALL PRIVILEGES") && !(has("REPLICATION SLAVE") && (has("REPLICATION CLIENT") || has("BINLOG MONITOR"))))
    problems.push_back(
        "the monitor may not read the binary log. Run: GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO " +
        catalog::enclosed(account.substr(0, at), '`') + '@' + catalog::enclosed(account.substr(at + 1), '`'));
  if (!problems.empty()) return problems;
  const catalog::Row log = end_of_log(connection);
  if (!log.text(2).empty() || !log.text(3).empty())
    problems.emplace_back(
        "the binary log leaves databases out. Remove binlog_do_db and binlog_ignore_db from the server's "
        "configuration, and restart it");
  if (!server.flag(2) && replicates(connection)) problems.emplace_back(unlogged_replication);
  return problems;
}

struct Server {
  std::uint64_t identity = 0;
  std::uint64_t id = 0;  // Zero behind a proxy, whose greeting gives connection ids of its own.
  bool logs_replicated_writes = false;
};

Server examine(Connection& connection) {
  if (const std::vector<std::string> problems = problems_of(connection); !problems.empty())
    throw Failure(Failure::Kind::denied, problems.front());
  const catalog::Row row = connection
                               .query("SELECT " + std::string(catalog::mysql_identity) +
                                      ", @@global.server_id, CONNECTION_ID(), @@log_slave_updates")
                               .at(0);
  const bool is_direct = row.number(2) == mysql_thread_id(connection.handle());
  return {protocol::hash(row.text(0)), is_direct ? row.number(1) : 0, row.flag(3)};
}

// The library's reads of the log block, so they have a thread of their own.
class Dump {
 public:
  Dump(const Origin& origin, const catalog::Row& start)
      : connection_(origin.backend, {}, origin.stop),
        replication_(mariadb_rpl_init(connection_.handle()), mariadb_rpl_close) {
    // Heartbeats let the server notice that this end has gone.
    connection_.query(
        "SET @master_binlog_checksum = @@global.binlog_checksum, @source_binlog_checksum = @@global.binlog_checksum, "
        "@mariadb_slave_capability = 4,"
        " @master_heartbeat_period = 1000000000, @source_heartbeat_period = 1000000000");
    // The server ends a dump when another comes with the same id.
    const auto id = static_cast<unsigned>(protocol::Reader(protocol::random_bytes(4)).big_endian(4) | 0x8000'0000U);
    const std::string file = start.text(0);
    mariadb_rpl_optionsv(replication_.get(), MARIADB_RPL_FILENAME, file.c_str(), file.size());
    mariadb_rpl_optionsv(replication_.get(), MARIADB_RPL_START, static_cast<unsigned long>(start.number(1)));
    mariadb_rpl_optionsv(replication_.get(), MARIADB_RPL_SERVER_ID, id);
    socket_ = dup(static_cast<int>(mysql_get_socket(connection_.handle())));
    thread_ = std::jthread([this](const std::stop_token& stop) { run(stop); });
  }
  Dump(const Dump&) = delete;
  Dump& operator=(const Dump&) = delete;
  ~Dump() {
    shutdown(socket_, SHUT_RDWR);
    thread_ = {};
    close(socket_);
  }

  std::vector<std::string> take(Clock::time_point until) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, until, [this] { return !events_.empty() || !error_.empty(); });
    if (events_.empty() && !error_.empty()) throw Failure(Failure::Kind::unreachable, error_);
    bytes_ = 0;
    changed_.notify_all();
    return std::exchange(events_, {});
  }

 private:
  void run(const std::stop_token& stop) {
    MYSQL* const handle = connection_.handle();
    for (bool open = mariadb_rpl_open(replication_.get()) == 0; open && !stop.stop_requested();) {
      const unsigned long size = mysql_net_read_packet(handle);
      if (size == packet_error || size == 0 || handle->net.read_pos[0] != 0) break;
      std::unique_lock lock(mutex_);
      events_.emplace_back(handle->net.read_pos + 1, handle->net.read_pos + size);
      bytes_ += size;
      changed_.notify_all();
      changed_.wait(lock, stop, [this] { return bytes_ < max_waiting_bytes; });
    }
    const std::scoped_lock lock(mutex_);
    error_ = mysql_errno(handle) != 0 ? mysql_error(handle) : "the server ended the feed";
    changed_.notify_all();
  }

  Connection connection_;
  std::unique_ptr<MARIADB_RPL, decltype(&mariadb_rpl_close)> replication_;
  int socket_ = -1;  // A copy, since the library closes its own on an error.
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<std::string> events_;
  std::size_t bytes_ = 0;
  std::string error_;
  std::jthread thread_;
};

class MysqlStream final : public Stream {
 public:
  explicit MysqlStream(const Origin& origin)
      : plain_(origin.backend, {}, origin.stop),
        server_(examine(plain_)),
        replicated_at_start_(replicated()),
        start_(first_unseen()),
        committing_at_start_(plain_.is_mariadb() ? std::set<std::uint64_t>() : committing()),
        decoder_(origin.schema, position_in(start_), server_.id),
        dump_(origin, start_) {}

  void read(Clock::time_point until, std::vector<Commit>& commits) override {
    // Their commits may lie before the start of the stream, and not be visible yet.
    for (const std::uint64_t id : std::exchange(committing_at_start_, {}))
      commits.emplace_back(Commit{id, 0, Marks(nullptr)}).marks.everything();
    for (const std::string& event : dump_.take(until)) {
      started_ = true;
      if (std::optional<Commit> commit = decoder_.read(event)) commits.push_back(std::move(*commit));
    }
  }

  [[nodiscard]] std::uint64_t passed() const override { return started_ ? decoder_.passed() : 0; }

  [[nodiscard]] std::uint64_t server_identity() const override { return server_.identity; }

  LogStatus log_status() override {
    // It may be made a replica at any time.
    if (!server_.logs_replicated_writes && (replicates(plain_) || replicated() != replicated_at_start_))
      throw Failure(Failure::Kind::statement, unlogged_replication);
    const std::uint64_t read = passed();
    const std::uint64_t end = position_in(first_unseen());
    // After a reset the dump may go on waiting on the old file. MariaDB's can also be ahead of what is committed.
    if (end < std::exchange(last_end_, end) || (end < read && position_in(end_of_log(plain_)) < read))
      throw Failure(Failure::Kind::statement, "the binary log has been reset");
    if (plain_.is_mariadb()) return {end, [end](const Commit& commit) { return commit.position <= end; }};
    return {end, [committing = committing()](const Commit& commit) {
              return commit.id == 0 ? committing.empty() : !committing.contains(commit.id);
            }};
  }

 private:
  // MariaDB shows what it has replicated even after a replica's thread has come and gone.
  std::string replicated() {
    return plain_.is_mariadb() ? plain_.query("SELECT @@gtid_slave_pos").at(0).text(0) : std::string();
  }

  // MySQL does not say what is committed, but it does say who is committing.
  std::set<std::uint64_t> committing() {
    std::set<std::uint64_t> ids;
    for (const catalog::Row& row : plain_.query(
             "SELECT id FROM information_schema.processlist WHERE state LIKE '%commit%' OR state LIKE '%semi-sync%'"))
      ids.insert(row.number(0));
    return ids;
  }

  // MariaDB knows up to where its log is committed.
  catalog::Row first_unseen() {
    if (!plain_.is_mariadb()) return end_of_log(plain_);
    const catalog::Rows rows = plain_.query("SHOW STATUS LIKE 'Binlog_snapshot_%'");
    if (rows.size() != 2 || rows[0].text(1).empty()) return end_of_log(plain_);
    return catalog::Row({rows[0].text(1), rows[1].text(1)});
  }

  Connection plain_;
  Server server_;
  std::string replicated_at_start_;
  catalog::Row start_;
  std::set<std::uint64_t> committing_at_start_;
  mysql::Decoder decoder_;
  Dump dump_;
  bool started_ = false;
  std::uint64_t last_end_ = position_in(start_);
};

}  // namespace
}  // namespace mysql

std::unique_ptr<Stream> open_mysql_stream(const Origin& origin) { return std::make_unique<mysql::MysqlStream>(origin); }

std::vector<std::string> mysql_problems(const config::Backend& backend, const std::stop_token& stop) {
  catalog::mysql::Connection connection(backend, {}, stop);
  return mysql::problems_of(connection);
}

}  // namespace cistern::changes
