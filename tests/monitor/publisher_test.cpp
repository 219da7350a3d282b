#include "monitor/publisher.hpp"

#include <doctest/doctest.h>

#include <array>

#include "monitor/timing.hpp"
#include "tests/catalog/schemas.hpp"

namespace cistern::monitor {
namespace {

using namespace std::chrono_literals;
using catalog::table;

struct Press {
  invalidation::Versions versions;
  catalog::Published published;
  Publisher publisher{versions, published};

  void load(catalog::Loaded loaded) {
    publisher.begin();
    publisher.publish(std::move(loaded), {});
  }

  // The privileges of a login at this stamp.
  [[nodiscard]] std::optional<std::uint64_t> era_of(invalidation::Stamp login) const {
    const auto schema = published.schema();
    for (const catalog::PrivilegeEra& era : schema->privilege_eras) {
      if (invalidation::Stamp{era.from} <= login && login <= invalidation::Stamp{era.until}) return era.privileges;
    }
    return std::nullopt;
  }
};

TEST_CASE_FIXTURE(Press, "only a change is published, and it invalidates only what it names") {
  load({.schema = catalog::schema_of({table("a"), table("b")})});
  const invalidation::Stamp before = versions.now();
  load({.schema = catalog::schema_of({table("a"), table("b")})});
  load({});
  CHECK(published.generation() == 1);

  load({.schema = catalog::schema_of({table("a")})});
  CHECK(published.generation() == 2);
  CHECK_FALSE(versions.unchanged_since(invalidation::definition_tag("public", "b"), before));
  CHECK_FALSE(versions.is_held(invalidation::definition_tag("public", "b")));
  CHECK(versions.unchanged_since(
      std::array{invalidation::definition_tag("public", "a"), invalidation::all_rows, invalidation::all_definitions},
      before));
}

TEST_CASE_FIXTURE(Press, "a restart invalidates everything, though the schema is the same") {
  load({.schema = catalog::Schema{}, .server_run = 1});
  const invalidation::Stamp before = versions.now();
  load({.server_run = 2});
  CHECK_FALSE(versions.unchanged_since(invalidation::all_rows, before));
  CHECK_FALSE(versions.unchanged_since(invalidation::all_definitions, before));
}

TEST_CASE_FIXTURE(Press, "a change whose tag a session holds counts as announced") {
  load({.schema = catalog::schema_of({table("a")})});
  const invalidation::Stamp before = versions.now();
  const invalidation::Hold hold(versions, std::array{invalidation::definition_tag("public", "a")});
  catalog::Relation triggered = table("a");
  triggered.triggers.emplace_back();
  load({.schema = catalog::schema_of({triggered})});
  CHECK(published.generation() == 2);
  CHECK(versions.unchanged_since(invalidation::all_rows, before));
}

TEST_CASE_FIXTURE(Press, "a login belongs to an era only between two loads that saw the same privileges") {
  const invalidation::Stamp before_any_load = versions.now();
  load({.schema = catalog::Schema{}, .privileges = 7});
  const invalidation::Stamp confirmed = versions.now();
  load({.schema = catalog::Schema{}, .privileges = 7});
  const invalidation::Stamp doubtful = versions.now();
  CHECK(era_of(doubtful) == 7);
  load({.schema = catalog::Schema{}, .privileges = 8});

  CHECK_FALSE(era_of(before_any_load));
  CHECK(era_of(confirmed) == 7);
  CHECK_FALSE(era_of(doubtful));
  CHECK(era_of(versions.now()) == 8);

  load({.schema = catalog::Schema{}});
  CHECK_FALSE(era_of(versions.now()));
}

TEST_CASE_FIXTURE(Press, "only the newest eras are kept") {
  for (std::uint64_t privileges = 1; privileges <= 40; ++privileges)
    load({.schema = catalog::Schema{}, .privileges = privileges});
  CHECK(published.schema()->privilege_eras.size() == Publisher::max_eras);
  CHECK(era_of(versions.now()) == 40);
}

TEST_CASE("polls that stay slow are spaced to a fiftieth of the time, but put off by at most a second") {
  PollPace pace;
  pace.record(1ms);
  pace.record(100ms);
  CHECK(pace.pause(1s) == 1s);
  pace.record(100ms);
  CHECK(pace.pause(1s) == 2s);
  CHECK(pace.pause(4s) == 4900ms);
}

}  // namespace
}  // namespace cistern::monitor
