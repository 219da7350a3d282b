#include <doctest/doctest.h>

#include "tests/analysis/shop.hpp"

namespace cistern::analysis {
namespace {

using enum SessionStatement::Kind;

void check_kind(Engine engine, SessionStatement::Kind kind, std::initializer_list<const char*> texts) {
  for (const std::string text : texts) {
    CAPTURE(text);
    CHECK(Shop(engine).plan(text).session.kind == kind);
  }
}

TEST_CASE("what drivers send to set a session up follows from its state") {
  check_kind(
      Engine::postgres, setting,
      {"SET TIME ZONE 'UTC'", "SET client_min_messages TO warning; SET TIME ZONE INTERVAL '+00:00' HOUR TO MINUTE",
       "SELECT set_config('role', $1, true), set_config($2, $3::text, true)",
       "SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL;"});
  check_kind(Engine::postgres, state_read, {"SHOW search_path", "SELECT current_schema(), version()"});
  check_kind(Engine::mysql, setting,
             {"SET NAMES utf8mb4", "USE shop", "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
              "SET autocommit = 1, @@SESSION.sql_mode = CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')"});
  check_kind(Engine::mysql, state_read, {"SELECT @@SESSION.sql_mode", "select @@version_comment limit 1"});
}

TEST_CASE("health checks, and whatever depends on more than the state, go to the server") {
  check_kind(
      Engine::postgres, other,
      {"SELECT 1", "", "SHOW transaction_read_only", "SHOW app.tenant", "SELECT set_config('a.b', now()::text, true)",
       "SELECT set_config('a.b', qty::text, true) FROM item", "SET a.b = 1; SELECT 1", "COMMIT AND CHAIN",
       "SET TRANSACTION SNAPSHOT '1'", "SET seed = 0.5", "SELECT total()"});
  check_kind(Engine::mysql, other,
             {"SELECT 1", "SELECT @@read_only", "SELECT @@GLOBAL.sql_mode", "SET GLOBAL sql_mode = ''", "SET @a = 1",
              "SET time_zone = @zone", "SET timestamp = 1", "SET wait_timeout = RAND()", "SET @@tx_isolation = 1",
              "SET TRANSACTION READ ONLY", "START TRANSACTION WITH CONSISTENT SNAPSHOT", "COMMIT RELEASE",
              "SELECT CURRENT_TIMESTAMP, @@time_zone", "XA COMMIT 'x' ONE PHASE"});
}

TEST_CASE("a library's setting is no placeholder") {
  catalog::Schema schema;
  schema.setting_prefixes = {"anon"};
  CHECK(is_placeholder("request.jwt.claims", schema));
  for (const char* name : {"hnsw.ef_search", "anon.salt", "role"}) CHECK_FALSE(is_placeholder(name, schema));
}

}  // namespace
}  // namespace cistern::analysis
