#include <doctest/doctest.h>

#include "protocol/postgres/messages.hpp"
#include "tests/session/script.hpp"

namespace cistern::model {
namespace {

namespace pg = protocol::postgres;

const std::string sync(pg::sync);
const std::string flush(pg::flush);
const std::string by_id = "SELECT qty FROM item WHERE id = $1";
const std::string no_arguments(6, '\0');

std::string q(const std::string& sql) { return pg::encode_query(sql); }
std::string parse(const std::string& sql, const std::string& name = {}) { return pg::encode(pg::Parse{name, sql}); }
std::string bind(const std::string& value = {}, const std::string& statement = {}, const std::string& portal = {}) {
  return pg::encode(pg::Bind{portal, statement, value.empty() ? no_arguments : postgres_arguments(value)});
}
std::string execute(const std::string& portal = {}, std::uint32_t limit = 0) {
  return pg::encode(pg::Execute{portal, limit});
}
const std::string describe_portal = pg::encode_describe({true, {}});
std::string run(const std::string& sql, const std::string& value = {}) {
  return parse(sql) + bind(value) + describe_portal + execute();
}

std::vector<Script> scripts() {
  const std::string read = q(read_row(0));
  const std::string write = q(write_row(0));
  const std::string named = bind("0", "s") + execute() + sync;
  return {
      {"a write evicts its row alone", 3, {read, q(read_row(1)), {read, 1}, {write, 1}, read, q(read_row(1))}},
      {"a transaction", 3, {q("BEGIN"), read, read, write, read, q("COMMIT"), {read, 1}}},
      {"known settings, transactions and statements",
       2,
       {q("SET TimeZone = 'Tokyo'"),
        q("BEGIN"),
        parse(by_id, "s") + sync,
        named,
        q("COMMIT"),
        {q("SET TimeZone = 'Tokyo'"), 1},
        {q("BEGIN"), 1},
        {parse(by_id, "s") + pg::encode_describe({false, "s"}) + sync, 1},
        {named, 1},
        {q("COMMIT"), 1},
        {q("BEGIN"), 1},
        {bind("1", "s") + execute() + sync, 1},
        {write, 1},
        {q("ROLLBACK"), 1}}},
      {"a failed transaction",
       2,
       {read, q("BEGIN"), write, q("SELECT mistake FROM item"), read, q("ROLLBACK"), {read, 1}}},
      {"a level that is set after a hit", 1, {read, q("BEGIN"), read, q("SET TRANSACTION READ ONLY"), q("COMMIT")}},
      {"settings",
       2,
       {q("SET TimeZone = 'Tokyo'"),
        {read, 1},
        read,
        {q("SHOW TimeZone"), 1},
        q("SHOW TimeZone"),
        q("RESET ALL"),
        read}},
      {"a named statement", 2, {parse(by_id, "s") + sync, named, named, {write, 1}, named, q("DEALLOCATE s"), named}},
      {"a name that is taken, and closed",
       0,
       {parse(by_id, "s") + sync, parse(by_id, "s") + sync, pg::encode_describe({false, "s"}) + sync,
        pg::encode_close({false, "s"}) + sync, named}},
      {"an unnamed statement that only a hit has seen",
       2,
       {run(by_id, "0") + sync, run(by_id, "0") + sync, bind("1") + execute() + sync}},
      {"a Query drops the unnamed statement", 1, {read, parse(by_id) + sync, read, bind("0") + execute() + sync}},
      {"a portal that only a hit has run",
       2,
       {run(by_id, "0") + sync, q("BEGIN"), run(by_id, "0") + sync, describe_portal + sync, q("COMMIT")}},
      {"a named portal",
       1,
       {q("BEGIN"), parse(read_all) + bind({}, {}, "p") + execute("p", 2) + sync,
        execute("p") + pg::encode_close({true, "p"}) + sync, q("COMMIT")}},
      {"a pipeline", 4, {read, read + write + read + q(read_row(1)) + read}},
      {"an error skips the rest of its batch",
       0,
       {run("UPDATE item SET qty = 1 WHERE id = $1", "0") + run("SELECT mistake FROM item") + flush,
        run(by_id, "0") + sync}},
      {"a notice is not stored", 2, {q("SELECT doubtful, qty FROM item"), q("SELECT doubtful, qty FROM item")}},
      {"COPY",
       2,
       {q(read_all), q("COPY item FROM STDIN"), pg::encode('d', "1") + flush + pg::encode('c', {}), q(read_all)}},
      {"a pin until DISCARD ALL", 1, {q("LISTEN news"), q("DISCARD ALL"), {read, 1}}},
      {"a goodbye", 1, {write + pg::encode('X', {}), {read, 1}}},
  };
}

TEST_CASE("PostgreSQL's conversations get the server's own bytes, and survive a fault at every step") {
  for (const Script& script : scripts()) {
    for (const std::size_t pool_size : {0, 1}) check_script({Engine::postgres, pool_size}, script);
  }
}

void follow_changes(World& world) {
  world.backend.feed = config::FeedMode::required;
  world.freshness().followed(world.worker.now + std::chrono::hours(1));
}

TEST_CASE("so do those whose transaction ids are asked for") {
  const std::string write = q(write_row(0));
  const std::vector<Script> writes{
      {"a lone write", 1, {write, q("UPDATE item SET qty = mistake"), bind() + execute() + sync, q(read_row(0))}},
      {"a transaction", 0, {q("BEGIN"), write, q("COMMIT")}},
      {"the extended protocol", 0, {run(write_row(0)) + sync, q("BEGIN"), write, run("COMMIT") + sync}},
  };
  for (const Script& script : writes) {
    for (const std::size_t pool_size : {0, 1}) check_script({Engine::postgres, pool_size}, script, follow_changes);
  }
}

}  // namespace

}  // namespace cistern::model
