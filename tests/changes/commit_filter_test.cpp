#include "changes/commit_filter.hpp"

#include <doctest/doctest.h>

#include "tests/catalog/schemas.hpp"
#include "tests/model/lone_backend.hpp"

namespace cistern::changes {
namespace {

using policy::CommitKey;

struct Filtering : model::LoneBackend {
  static catalog::Relation table(const std::string& name) {
    return {.name = {"shop", name}, .id = invalidation::table_id("", "shop", name)};
  }
  static invalidation::Tag tag(const std::string& name) { return invalidation::any_row_tag(table(name).id); }

  void log(std::uint64_t transaction, const std::string& name) {
    Commit commit{transaction, transaction, Marks(schema), {{CommitKey::transaction, transaction}}};
    commit.marks.table(*commit.marks.find({"shop", name}));
    filter.add(std::move(commit), now);
  }
  void carry(std::uint64_t transaction, const std::string& name) {
    backend.carried.add(
        {.tags = {tag(name)}, .commit_id = backend.commit_id(CommitKey::transaction, transaction, *schema)});
  }
  std::vector<std::uint64_t> release() {
    std::vector<Commit> outside;
    mispredicted += filter.release(now, outside);
    std::vector<std::uint64_t> ids(outside.size());
    std::ranges::transform(outside, ids.begin(), &Commit::id);
    return ids;
  }

  std::shared_ptr<const catalog::Schema> schema =
      std::make_shared<catalog::Schema>(catalog::schema_of({table("item"), table("line")}, {}));
  CommitFilter filter{backend};
  Clock::time_point now;
  std::size_t mispredicted = 0;
};

TEST_CASE_FIXTURE(Filtering, "only outside commits pass") {
  carry(2, "item");
  for (const std::uint64_t transaction : {1, 2, 3}) log(transaction, "item");
  CHECK(release() == std::vector<std::uint64_t>{1, 3});
  CHECK(mispredicted == 0);
}

TEST_CASE_FIXTURE(Filtering, "a commit waits, with those behind it, while a session may be about to claim it") {
  const invalidation::Hold hold(versions, std::array{tag("item")});
  log(1, "item");
  log(2, "line");
  CHECK(release().empty());
  CHECK(filter.holds_any_before(1));
  SUBCASE("it does") {
    carry(1, "item");
    CHECK(release() == std::vector<std::uint64_t>{2});
  }
  SUBCASE("it does not") {
    now += CommitFilter::longest_doubt;
    CHECK(release() == std::vector<std::uint64_t>{1, 2});
  }
}

TEST_CASE_FIXTURE(Filtering, "a carried commit that wrote another table than predicted passes, and is reported once") {
  for (const std::uint64_t transaction : {1, 2}) {
    carry(transaction, "item");
    log(transaction, "line");
  }
  CHECK(release() == std::vector<std::uint64_t>{1, 2});
  CHECK(mispredicted == 2);
  CHECK(filter.take_surprises() == std::vector<std::string>{"shop.line"});
}

TEST_CASE_FIXTURE(Filtering, "an id from before a restart of the server, or a forgotten one, claims nothing") {
  carry(1, "item");
  SUBCASE("a restart") {
    auto restarted = std::make_shared<catalog::Schema>(*schema);
    restarted->server_run += 100;
    schema = restarted;
  }
  SUBCASE("too many later commits") {
    for (std::uint64_t later = 0; later < 2 * policy::CarriedCommits::generation_size; ++later)
      carry(later + 2, "item");
  }
  log(1, "item");
  CHECK(release() == std::vector<std::uint64_t>{1});
}

}  // namespace
}  // namespace cistern::changes
