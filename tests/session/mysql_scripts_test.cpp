#include <doctest/doctest.h>

#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/packets.hpp"
#include "tests/session/script.hpp"

namespace cistern::model {
namespace {

using namespace std::string_literals;
using protocol::mysql::Command;
using protocol::mysql::encode;

std::string query(const std::string& sql) { return encode(Command::query, sql); }
std::string on_first(Command command, const std::string& rest = {}) { return encode(command, "\1\0\0\0"s + rest); }

std::vector<Script> mysql_scripts() {
  const std::string read = query(read_row(0));
  const std::string write = query(write_row(0));
  const std::string prepare = encode(Command::prepare, "SELECT qty FROM item WHERE id = ?");
  const std::string found_rows = query("SELECT FOUND_ROWS()");
  const std::string warnings = query("SHOW WARNINGS");
  const std::string last_id = query("SELECT LAST_INSERT_ID()");
  const std::string other = query("DO 1");
  return {
      {"a write evicts its row alone", 3, {read, query(read_row(1)), {read, 1}, {write, 1}, read, query(read_row(1))}},
      {"a transaction", 3, {query("BEGIN"), read, read, write, read, query("COMMIT"), {read, 1}}},
      {"known settings and transactions",
       2,
       {query("SET time_zone = 'Tokyo'"),
        query("BEGIN"),
        read,
        query("COMMIT"),
        query("SELECT @@time_zone"),
        {query("SET time_zone = 'Tokyo'"), 1},
        {query("BEGIN"), 1},
        {read, 1},
        {query("COMMIT"), 1},
        {query("SELECT @@time_zone"), 1},
        {query("BEGIN"), 1},
        {write, 1},
        {query("ROLLBACK"), 1},
        {query(read_row(1)), 1}}},
      {"no autocommit",
       1,
       {{read, 1}, query("SET autocommit = 0"), read, query("SAVEPOINT a"), query("COMMIT"), {read, 1}}},
      {"settings",
       2,
       {query("SET time_zone = 'Tokyo'"),
        {read, 1},
        read,
        {query("SELECT @@time_zone"), 1},
        query("SELECT @@time_zone"),
        encode(Command::reset_connection),
        read}},
      {"types that only a hit has seen",
       2,
       {{prepare, 1},
        {mysql_execute(1, 0), 1},
        prepare,
        mysql_execute(1, 0),
        mysql_execute(1, 1, Types::left_out),
        on_first(Command::reset),
        on_first(Command::close)}},
      {"a statement that is prepared again under other settings",
       1,
       {prepare, query("SET time_zone = 'Tokyo'"), {other, 1}, mysql_execute(1, 0)}},
      {"a cursor",
       2,
       {prepare,
        mysql_execute(1, 0, Types::given, true),
        on_first(Command::fetch, "\x09\0\0\0"s),
        mysql_execute(1, 0, Types::given, true),
        on_first(Command::close),
        {other, 1}}},
      {"long data", 1, {prepare, on_first(Command::send_long_data, "\0\0"s + "2"), mysql_execute(1, 0), {other, 1}}},
      {"FOUND_ROWS() after a hit", 2, {{query(read_all), 1}, read, query(read_all), found_rows}},
      {"warnings", 2, {read, query("SELECT doubtful, qty FROM item"), {other, 1}, warnings, read, warnings}},
      {"an error", 1, {read, query("SELECT mistake FROM item"), read, warnings, encode(Command::prepare, "mistake")}},
      {"LAST_INSERT_ID()", 0, {query("INSERT INTO item (qty) VALUES (1)"), {last_id, 1}, last_id, {last_id, 1}}},
      {"a file",
       2,
       {read, query("LOAD DATA LOCAL INFILE 'file' REPLACE INTO TABLE item"),
        protocol::mysql::frame(2, "1") + protocol::mysql::frame(3, ""), read}},
      {"other commands",
       1,
       {encode(Command::ping), encode(Command::init_db, "shop"), read, encode(Command::statistics),
        encode(Command::refresh, "\1"), encode(Command::field_list, "item"), encode(Command::set_option, "\0\0"s)}},
      {"a pipeline", 2, {read + write + read + read}},
      {"a goodbye", 1, {write + encode(Command::quit), {read, 1}}},
  };
}

TEST_CASE("MySQL's conversations get the server's own bytes, and survive a fault at every step") {
  for (const Script& script : mysql_scripts()) {
    for (const std::size_t pool_size : {0, 1}) check_script({Engine::mysql, pool_size}, script);
  }
}

TEST_CASE("so do those whose GTIDs MariaDB reports") {
  const Script script{
      "writes", 1, {query(write_row(0)), query("BEGIN"), query(write_row(1)), query("COMMIT"), query(read_row(0))}};
  for (const std::size_t pool_size : {0, 1}) {
    check_script({.engine = Engine::mysql, .pool_size = pool_size, .is_mariadb = true}, script, [](World& world) {
      world.backend.feed = config::FeedMode::required;
      world.freshness().followed(world.worker.now + std::chrono::hours(1));
    });
  }
}

}  // namespace

}  // namespace cistern::model
