#include <doctest/doctest.h>

#include "policy/commit_tracker.hpp"
#include "tests/model/lone_backend.hpp"

namespace cistern::policy {
namespace {

constexpr invalidation::Tag first{900'000};
constexpr invalidation::Tag second{900'001};

struct Writer : model::LoneBackend {
  Writer() : LoneBackend(Engine::mysql) {}

  std::uint64_t send(invalidation::Tag tag, bool may_commit) {
    invalidation::WriteSet writes;
    writes.tables.insert(tag);
    writes.rows.insert(tag);
    const std::uint64_t number = commits.send(writes, may_commit, nullptr);
    commits.seal(!may_commit);
    return number;
  }
  [[nodiscard]] bool is_evicted(invalidation::Tag tag) const { return !backend.versions.unchanged_since(tag, before); }

  CommitTracker commits{backend, ""};
  invalidation::Stamp before = backend.versions.now();
};

TEST_CASE_FIXTURE(Writer, "a refused write evicts nothing, but the commit that it brought does") {
  send(first, false);
  commits.answered();
  const std::uint64_t refused = send(second, true);
  CHECK(is_evicted(second));
  CHECK(commits.withdraw(refused));
  commits.answered();
  CHECK(is_evicted(first));
  CHECK_FALSE(is_evicted(second));
}

TEST_CASE_FIXTURE(Writer, "a transaction that ends unexpectedly is taken to have committed") {
  send(first, false);
  commits.answered();
  commits.server_shows(true);
  CHECK_FALSE(is_evicted(first));
  SUBCASE("by itself") {
    commits.server_shows(false);
    CHECK(is_evicted(first));
  }
  SUBCASE("unless it was rolled back") {
    commits.expect_end();
    commits.server_shows(false);
    CHECK_FALSE(is_evicted(first));
  }
}

// A write whose tags rest on the old values of a row, and another that moves the row.
struct InformedWriter : Writer {
  static constexpr invalidation::Tag row{900'002};
  static constexpr invalidation::Tag table{900'003};

  void send_informed() {
    commits.send({.rows = {first}, .tables = {table}, .premises = {row}, .learnt = before}, true, nullptr);
    commits.seal(false);
  }
  void move_row() {
    CommitTracker other(backend, "");
    other.send({.rows = {row}, .tables = {row}}, true, nullptr);
    other.seal(false);
    other.answered();
  }
};

TEST_CASE_FIXTURE(InformedWriter, "a write that rests on old values evicts its table only if the row was moved") {
  SUBCASE("not at all") {
    send_informed();
    commits.answered();
    CHECK(is_evicted(first));
    CHECK_FALSE(is_evicted(table));
  }
  SUBCASE("before it is sent") {
    move_row();
    send_informed();
    CHECK(backend.versions.is_held(table));
  }
  SUBCASE("while it commits") {
    send_informed();
    move_row();
    CHECK(backend.versions.is_held(table));
    commits.answered();
    CHECK(is_evicted(table));
    CHECK_FALSE(backend.versions.is_held(table));
  }
  SUBCASE("as a change feed shows") {
    send_informed();
    backend.versions.touch(std::array{row});
    commits.answered();
    CHECK(is_evicted(table));
  }
}

}  // namespace
}  // namespace cistern::policy
