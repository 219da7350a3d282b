#include <doctest/doctest.h>

#include <array>

#include "fleet/ledger.hpp"
#include "tests/catalog/recording_source.hpp"

namespace cistern::fleet {
namespace {

using invalidation::all_rows;
using invalidation::Tag;
using Kind = Record::Kind;

constexpr Tag row{100};
constexpr Tag other_row{101};
constexpr Tag table{102};
constexpr policy::Position start{1, 10};

Record commit(std::string member, policy::Notice notice) {
  return {Kind::commit, std::move(member), 0, std::move(notice)};
}

struct Member {
  Member() { ledger.restart(start, false); }

  invalidation::Versions versions;
  catalog::RecordingSource catalog;
  Ledger ledger{"me", versions, catalog};
};

// What the records have done to a tag in this instance.
enum class Local : std::uint8_t { untouched, stamped, held };

TEST_CASE("what records do to local and to shared entries") {
  struct Case {
    const char* name;
    std::vector<Record> records;
    Tag tag;
    Local local;
    bool shared_entry_lives;  // One from the start that depends on the tag.
  };
  const policy::Notice write{.tags = {row}, .rests_on = {table}, .known = start};
  const policy::Notice informed_write{.tags = {row}, .rests_on = {table}, .known = {1, 11}};
  const policy::Notice alter{.known = start, .redefines = {table}};
  const Record intent{Kind::intent, "you", 7, write};
  const std::vector<Case> cases{
      {"a commit", {commit("you", write)}, row, Local::stamped, false},
      {"a commit elsewhere", {commit("you", write)}, other_row, Local::untouched, true},
      {"its own commit", {commit("me", write)}, row, Local::untouched, false},
      {"a commit that may still come",
       {commit("you", {.tags = {row}, .server_connection = 5})},
       row,
       Local::held,
       false},
      {"a schema change",
       {commit("you", {.redefines = {table}, .change = invalidation::SchemaChange()})},
       table,
       Local::held,
       false},
      {"an intent", {intent}, row, Local::held, true},
      {"its own intent", {{Kind::intent, "me", 7, write}}, row, Local::untouched, true},
      {"a released intent", {intent, {Kind::release, "you", 7}}, row, Local::untouched, true},
      {"another member's release", {intent, {Kind::release, "they", 7}}, row, Local::held, true},
      {"a member that has gone", {intent, {Kind::gone, "you"}}, row, Local::stamped, false},
      {"a write behind a change that it missed",
       {commit("they", alter), commit("you", write)},
       all_rows,
       Local::stamped,
       false},
      {"the same, logged the other way round",
       {commit("you", write), commit("they", alter)},
       all_rows,
       Local::stamped,
       false},
      {"a write that knew of the change",
       {commit("they", alter), commit("you", informed_write)},
       all_rows,
       Local::untouched,
       true},
      {"a change under an intent", {intent, commit("they", alter)}, all_rows, Local::held, true},
      {"an intent behind a change that it missed", {commit("they", alter), intent}, all_rows, Local::held, true},
  };
  for (const Case& each : cases) {
    INFO(std::string(each.name));
    Member member;
    const invalidation::Stamp before = member.versions.now();
    for (const Record& record : each.records) member.ledger.apply(decode_record(encode(record)));
    CHECK(member.versions.is_held(each.tag) == (each.local == Local::held));
    CHECK(member.versions.unchanged_since(each.tag, before) == (each.local == Local::untouched));
    CHECK(member.ledger.unchanged_since(std::array{each.tag}, start) == each.shared_entry_lives);
    CHECK(member.ledger.position().index == start.index + each.records.size());
  }
}

TEST_CASE_FIXTURE(Member, "no shared entry outlives its history") {
  CHECK_FALSE(ledger.unchanged_since({}, {1, 9}));
  ledger.restart({2, 0}, true);
  CHECK_FALSE(ledger.unchanged_since({}, start));
  CHECK(catalog.doubts == 1);
}

TEST_CASE_FIXTURE(Member, "its own commit counts from the moment that it has an index") {
  ledger.note({.tags = {row}}, 15);
  CHECK_FALSE(ledger.unchanged_since(std::array{row}, {1, 14}));
  CHECK(ledger.unchanged_since(std::array{row}, {1, 15}));
}

TEST_CASE_FIXTURE(Member, "a late member's lease is held, and leaves no mark when it catches up") {
  const std::array late{decode_lease(encode_lease({.tags = {row}, .known = start}))};
  const invalidation::Stamp before = versions.now();
  ledger.hold_leases(late);
  CHECK(versions.is_held(row));
  CHECK(versions.unchanged_since(std::array{other_row, all_rows}, before));
  ledger.hold_leases({});
  CHECK(versions.unchanged_since(row, before));

  ledger.apply(commit("they", {.known = start, .redefines = {table}}));
  ledger.hold_leases(late);
  CHECK(versions.is_held(all_rows));
}

TEST_CASE_FIXTURE(Member, "a member's death costs what it was writing, and no more") {
  ledger.apply_death("idle", decode_lease(""));
  CHECK(catalog.running.empty());
  ledger.apply({Kind::intent, "you", 7, {.tags = {other_row}, .known = start}});
  ledger.apply_death("you", {.tags = {row}, .known = start});
  CHECK(std::ranges::equal(catalog.running.tags(), std::array{row, other_row}));
  CHECK_FALSE(ledger.unchanged_since(std::array{row}, start));
  CHECK(ledger.unchanged_since(std::array{table, all_rows}, start));
  CHECK(catalog.doubts == 0);
  ledger.apply_death("newer", decode_lease("a format from the future"));
  CHECK(catalog.doubts == 1);
}

TEST_CASE("a damaged record counts as lost writes, and a damaged entry as none") {
  const std::string record = encode(commit("you", {.tags = {row}}));
  const std::string entry = encode(SharedEntry{.known = start, .rows = {row}, .key = "key", .reply = "reply"});
  CHECK(decode_entry(entry).value().reply == "reply");
  for (std::size_t at = 0; at < std::min(record.size(), entry.size()); ++at) {
    CHECK(decode_record(record.substr(0, at)).kind == Kind::lost);
    std::string flipped = entry;
    flipped[at] ^= 1;
    CHECK_FALSE(decode_entry(flipped));
  }
}

}  // namespace

}  // namespace cistern::fleet
