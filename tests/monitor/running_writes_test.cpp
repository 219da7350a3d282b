#include "monitor/running_writes.hpp"

#include <doctest/doctest.h>

#include "tests/catalog/schemas.hpp"

namespace cistern::monitor {
namespace {

using catalog::ServerSession;
using invalidation::all_rows;

ServerSession running(const std::string& text, const std::string& database = "shop") {
  return {.id = 1, .activity = catalog::Activity::writing, .database = database, .text = text};
}

catalog::Relation own_table(const std::string& name) {
  catalog::Relation table = catalog::table(name);
  table.id = invalidation::table_id("shop", "public", name);
  return table;
}

struct Orphans {
  [[nodiscard]] invalidation::Tag tag_of(const std::string& table) const {
    return analyse(running("DELETE FROM " + table)).value_or(std::vector{all_rows}).at(0);
  }
  RunningWrites hold(invalidation::Tag tag) { return {versions, {versions, std::array{tag}}, {}}; }

  invalidation::Versions versions;
  catalog::Schema schema = catalog::schema_of({own_table("a"), own_table("b")});
  RunningWrites::Mark mark = [this](const auto& tags) { versions.touch(tags); };
  RunningWrites::Analyse analyse = [this](const ServerSession& session) {
    return tags_written_by(session, Engine::postgres, &schema);
  };
};

TEST_CASE_FIXTURE(Orphans, "a write that runs at start-up holds its tables, and its end marks its database") {
  RunningWrites writes = hold(all_rows);
  writes.update({running("DELETE FROM a")}, {}, analyse, mark);
  CHECK(versions.is_held(tag_of("a")));
  const invalidation::Stamp before = versions.now();
  CHECK(versions.unchanged_since(std::array{tag_of("b"), all_rows, invalidation::database_tag("shop")}, before));
  writes.update({}, {}, analyse, mark);
  CHECK(writes.have_ended());
  CHECK_FALSE(versions.is_held(tag_of("a")));
  CHECK_FALSE(versions.unchanged_since(invalidation::database_tag("shop"), before));
}

TEST_CASE_FIXTURE(Orphans, "one whose reach is not known holds its database, and a read holds nothing") {
  for (const std::string text : {"", "COMMIT", "CALL job()", "WITH updated AS (SELECT 1 FROM a) TABLE updated"}) {
    RunningWrites writes = hold(all_rows);
    writes.update({running(text)}, {}, analyse, mark);
    CHECK(versions.is_held(invalidation::database_tag("shop")) == !text.starts_with("WITH"));
    CHECK_FALSE(versions.is_held(all_rows));
  }
}

TEST_CASE_FIXTURE(Orphans, "a session is followed through what its client may have sent ahead, and no further") {
  RunningWrites writes = hold(tag_of("a"));
  ServerSession session = running("DELETE FROM a");
  for (; session.transaction < 3; ++session.transaction) {
    writes.update({session}, {}, analyse, mark);
    CHECK(versions.is_held(tag_of("a")));
  }
  writes.update({session}, {}, analyse, mark);
  CHECK(writes.have_ended());
}

TEST_CASE_FIXTURE(Orphans, "a dead member's tables are held only by statements that can reach them") {
  RunningWrites writes = hold(tag_of("a"));
  writes.update({running("DELETE FROM b", "")}, {}, analyse, mark);
  CHECK_FALSE(versions.is_held(tag_of("a")));
  // It was a stored program's, which has gone on to another.
  writes.update({running("DO 1", "")}, {}, analyse, mark);
  CHECK(versions.is_held(tag_of("a")));
  CHECK_FALSE(versions.is_held(all_rows));
}

}  // namespace
}  // namespace cistern::monitor
