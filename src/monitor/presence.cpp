#include "monitor/presence.hpp"

#include <fmt/format.h>

#include <map>
#include <string>

#include "catalog/failure.hpp"
#include "catalog/freshness.hpp"
#include "catalog/loader.hpp"
#include "catalog/mysql/connection.hpp"
#include "catalog/postgres/connection.hpp"
#include "catalog/server_identity.hpp"
#include "catalog/writable.hpp"

namespace cistern::monitor {
namespace {

using catalog::Failure;
using catalog::Row;

// Both engines' forms differ only in their SQL.
template <typename Connection>
class LockPresence : public Presence {
 public:
  [[nodiscard]] std::uint64_t identity() const override { return protocol::hash(server_.text(0)); }
  [[nodiscard]] bool was_writable() const override { return server_.flag(1); }

  void state(const std::vector<Fact>& facts) override {
    const Row taken = select(facts, &LockPresence::lock);
    for (std::size_t index = 0; index < facts.size(); ++index) {
      if (!taken.flag(index))
        throw Failure(Failure::Kind::statement, "another session holds a lock by which instances find each other");
    }
  }

  void retract(const std::vector<Fact>& facts) override { select(facts, &LockPresence::unlock); }

 protected:
  LockPresence(Connection connection, std::string_view identity, std::string_view is_writable)
      : connection_(std::move(connection)) {
    connection_.set_timeout(catalog::check_grace);
    server_ = connection_.query(fmt::format("SELECT {}, {}", identity, is_writable)).at(0);
  }

  [[nodiscard]] virtual std::string lock(Fact fact) const = 0;
  [[nodiscard]] virtual std::string unlock(Fact fact) const = 0;

  Connection connection_;

 private:
  Row select(const std::vector<Fact>& facts, std::string (LockPresence::*call)(Fact) const) {
    std::string query = "SELECT ";
    for (const Fact fact : facts) query += (this->*call)(fact) + ", ";
    return connection_.query(query + "0").at(0);
  }

  Row server_{{}};
};

// pg_locks shows the advisory locks of every database.
class PostgresPresence final : public LockPresence<catalog::postgres::Connection> {
 public:
  PostgresPresence(const config::Backend& backend, const std::string& database, const std::stop_token& stop)
      : LockPresence({backend, database, stop}, catalog::postgres_identity, catalog::postgres_is_writable) {
    constexpr int first_with_timeout = 140000;
    if (connection_.server_version() >= first_with_timeout)
      connection_.query(fmt::format("SET idle_session_timeout = '{}s'", presence_timeout.count()));
  }

  OthersSeen look(const Facts& /*asked*/) override {
    static const std::string query = fmt::format(
        "SELECT {}, pid, objid FROM (VALUES (1)) AS one LEFT JOIN pg_locks ON locktype = 'advisory' AND classid = {} "
        "AND objsubid = 2 AND granted AND pid <> pg_backend_pid()",
        catalog::postgres_is_writable, lock_class);
    OthersSeen seen;
    std::map<std::uint64_t, Facts> by_process;
    for (const Row& row : connection_.query_prepared("instances", query.c_str())) {
      seen.writable = row.flag(0);
      if (!row.is_null(1)) by_process[row.number(1)].insert(static_cast<Fact>(row.number(2)));
    }
    for (auto& [process, facts] : by_process) seen.others.push_back(std::move(facts));
    return seen;
  }

 private:
  static constexpr std::int32_t lock_class = 0x43495354;  // "CIST"

  [[nodiscard]] std::string lock(Fact fact) const override {
    return fmt::format("pg_try_advisory_lock_shared({}, '{}')", lock_class, static_cast<std::int32_t>(fact));
  }
  [[nodiscard]] std::string unlock(Fact fact) const override {
    return fmt::format("pg_advisory_unlock_shared({}, '{}')", lock_class, static_cast<std::int32_t>(fact));
  }
};

// A lock's name holds its connection's id, so the list of connections tells which names to try.
class MysqlPresence final : public LockPresence<catalog::mysql::Connection> {
 public:
  MysqlPresence(const config::Backend& backend, const std::stop_token& stop)
      : LockPresence({backend, {}, stop}, catalog::mysql_identity, catalog::mysql_is_writable) {
    connection_.query(fmt::format("SET wait_timeout = {}", presence_timeout.count()));
  }

  void state(const std::vector<Fact>& facts) override {
    LockPresence::state(facts);
    if (!std::exchange(listed_, true)) LockPresence::state({is_instance});
  }

  OthersSeen look(const Facts& asked) override {
    const auto states = [](Fact fact) { return fmt::format("IS_USED_LOCK({}) IS NOT NULL", name("ID", fact)); };
    std::string columns;
    for (const Fact fact : asked) columns += ", " + states(fact);
    OthersSeen seen;
    for (const Row& row :
         connection_.query(fmt::format("SELECT {}, ID = CONNECTION_ID(){} FROM information_schema.PROCESSLIST WHERE {}",
                                       catalog::mysql_is_writable, columns, states(is_instance)))) {
      seen.writable = row.flag(0);
      if (row.flag(1)) continue;
      Facts& facts = seen.others.emplace_back();
      for (std::size_t column = 2; const Fact fact : asked) {
        if (row.flag(column++)) facts.insert(fact);
      }
    }
    return seen;
  }

 private:
  static constexpr Fact is_instance{0};

  static std::string name(std::string_view connection, Fact fact) {
    return fmt::format("CONCAT('cistern ', {}, ' {}')", connection, static_cast<std::uint32_t>(fact));
  }
  [[nodiscard]] std::string lock(Fact fact) const override {
    return fmt::format("GET_LOCK({}, 0)", name("CONNECTION_ID()", fact));
  }
  [[nodiscard]] std::string unlock(Fact fact) const override {
    return fmt::format("RELEASE_LOCK({})", name("CONNECTION_ID()", fact));
  }

  bool listed_ = false;
};

}  // namespace

Connect presences(const config::Backend& backend) {
  if (backend.engine == Engine::mysql)
    return [backend](const std::stop_token& stop) { return std::make_unique<MysqlPresence>(backend, stop); };
  // A lasting connection to an application's database would keep it from being dropped or copied.
  return [backend, first = std::string("postgres"),
          second = catalog::home_database(backend)](const std::stop_token& stop) mutable {
    try {
      return std::make_unique<PostgresPresence>(backend, first, stop);
    } catch (const Failure& failure) {
      if (failure.kind() == Failure::Kind::unreachable || first == second) throw;
    }
    auto presence = std::make_unique<PostgresPresence>(backend, second, stop);
    first.swap(second);
    return presence;
  };
}

}  // namespace cistern::monitor
