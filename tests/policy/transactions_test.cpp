#include <doctest/doctest.h>

#include <initializer_list>

#include "policy/mysql_transaction.hpp"
#include "policy/postgres_transaction.hpp"
#include "tests/analysis/shop.hpp"

namespace cistern::policy {
namespace {

using enum analysis::Reason;
using sql::Isolation;
using Status = ServerStatus::Transaction;

constexpr ServerStatus idle{};
constexpr ServerStatus open{Status::open};
constexpr ServerStatus failed{Status::failed};
constexpr ServerStatus manual{Status::idle, false};
constexpr ServerStatus manual_open{Status::open, false};
constexpr ServerStatus error{.certain = false};  // MySQL's, which has no status.
constexpr const char* write = "UPDATE item SET qty = 1 WHERE id = 1";
constexpr const char* read = "SELECT qty FROM item";

// A statement, and the status that the server answers it with. Without one, it is still unanswered.
struct Step {
  const char* text;
  std::optional<ServerStatus> status;
};

struct Case {
  std::vector<Step> steps;
  analysis::Reason next_read;
  Isolation session_level = Isolation::read_committed;
};

template <typename Model>
struct Session {
  explicit Session(Engine engine, Isolation level = Isolation::read_committed)
      : shop(engine), state{.known = true, .isolation = level} {}

  void run(const Step& step) {
    const analysis::Plan plan = shop.plan(step.text);
    model.sent(plan, state);
    if (!step.status) return;
    if (step.status->certain && !step.status->has_failed()) model.succeeded(plan);
    model.ready(*step.status, true);
  }

  analysis::Shop shop;
  State state;
  Model model;
};

template <typename Model>
void check_cases(Engine engine, std::initializer_list<Case> cases) {
  for (const Case& each : cases) {
    Session<Model> session(engine, each.session_level);
    std::string story;
    for (const Step& step : each.steps) {
      session.run(step);
      story.append(step.text).append("; ");
    }
    INFO(story);
    // After a write, only entries that are apart from it may be served.
    const analysis::Reason reason =
        session.model.wrote() ? transaction_wrote : session.model.refusal(session.state, {});
    CHECK(analysis::explain(reason).name == analysis::explain(each.next_read).name);
  }
}

TEST_CASE("when a read on PostgreSQL may use the cache") {
  constexpr const char* repeatable = "BEGIN ISOLATION LEVEL REPEATABLE READ";
  check_cases<PostgresTransaction>(
      Engine::postgres, {{{}, none},
                         {{}, none, Isolation::repeatable_read},
                         {{}, isolation_level, Isolation::serializable},
                         {{{"BEGIN", open}}, none, Isolation::read_uncommitted},
                         {{{"BEGIN", open}, {read, open}}, none},
                         {{{"BEGIN", open}}, isolation_level, Isolation::repeatable_read},
                         {{{"BEGIN"}}, isolation_level, Isolation::repeatable_read},
                         {{{"BEGIN ISOLATION LEVEL READ COMMITTED", open}}, none, Isolation::serializable},
                         {{{repeatable, open}}, isolation_level},
                         {{{repeatable, open}, {"COMMIT", idle}}, none},
                         {{{repeatable, open}, {"COMMIT AND CHAIN", open}}, isolation_level},
                         {{{"BEGIN", open}, {"SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", open}}, isolation_level},
                         {{{"BEGIN ISOLATION LEVEL READ COMMITTED"}, {"COMMIT"}, {"BEGIN"}}, isolation_level},
                         {{{write, idle}}, none},
                         {{{write}}, transaction_wrote},
                         {{{"BEGIN", open}, {write, open}}, transaction_wrote},
                         {{{"BEGIN", open}, {"SELECT qty FROM item FOR UPDATE", open}}, transaction_wrote},
                         {{{"BEGIN", open}, {write, open}, {"COMMIT"}}, transaction_wrote},
                         {{{"BEGIN", open}, {write, open}, {"ROLLBACK", idle}}, none},
                         {{{"BEGIN", open}, {read, failed}}, transaction_failed},
                         {{{"BEGIN", open}, {read, failed}, {"ROLLBACK TO a", open}}, none}});
}

TEST_CASE("when a read on MySQL may use the cache") {
  constexpr const char* serializable = "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE";
  constexpr const char* committed = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED";
  constexpr Isolation usual = Isolation::repeatable_read;
  check_cases<MysqlTransaction>(
      Engine::mysql, {{{}, none, usual},
                      {{}, isolation_level, Isolation::read_uncommitted},
                      {{{"BEGIN", open}}, isolation_level, usual},
                      {{{"SET autocommit = 0", manual}}, isolation_level, usual},
                      {{{"SET autocommit = 0", manual}, {read, manual_open}}, none},
                      {{{serializable, idle}}, isolation_level},
                      {{{serializable, idle}, {"DO 1", idle}}, isolation_level},
                      {{{serializable, idle}, {read, idle}}, none},
                      {{{serializable, idle}, {"BEGIN", open}}, isolation_level},
                      {{{serializable, idle}, {"BEGIN", open}, {"COMMIT", idle}}, none},
                      {{{committed, idle}, {"BEGIN", open}}, none, usual},
                      {{{committed, idle}, {"BEGIN", open}, {"BEGIN", open}}, isolation_level, usual},
                      {{{"BEGIN", open}, {committed, error}}, isolation_level},
                      {{{"BEGIN", open}, {write, open}}, transaction_wrote},
                      {{{"BEGIN", open}, {write, open}, {read, error}}, transaction_wrote},
                      {{{"BEGIN", open}, {write, open}, {"BEGIN", open}}, none},
                      {{{"LOCK TABLES item READ", idle}}, tables_locked},
                      {{{"LOCK TABLES item READ", idle}, {"UNLOCK TABLES", idle}}, none},
                      {{{"SET autocommit = 0", manual}, {"SAVEPOINT a", manual}}, isolation_level},
                      {{{"SET autocommit = 0", manual}, {"SAVEPOINT a", manual}, {read, manual_open}}, none}});
}

TEST_CASE("a transaction that only hits have read in has to begin on the server before its level is set") {
  Session<PostgresTransaction> session(Engine::postgres);
  session.model.hit();
  CHECK_FALSE(session.model.read_only_by_hits());
  session.run({"BEGIN", open});
  session.model.hit();
  CHECK(session.model.read_only_by_hits());
  CHECK(session.model.depends_on_earlier_reads(
      session.shop.plan("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE").effects));
  CHECK_FALSE(session.model.depends_on_earlier_reads(session.shop.plan("COMMIT").effects));
  session.model.caught_up();
  CHECK_FALSE(session.model.read_only_by_hits());
}

TEST_CASE("MySQL's REPEATABLE READ hits only where every commit is seen in time, and the snapshot is not explicit") {
  const Transaction::Read exact{.sees_all_commits = true};
  Session<MysqlTransaction> session(Engine::mysql, Isolation::repeatable_read);
  session.run({"BEGIN", open});
  CHECK(session.model.refusal(session.state, exact) == none);
  CHECK(session.model.keeps_snapshot(session.state, exact));
  session.run({"START TRANSACTION WITH CONSISTENT SNAPSHOT", open});
  CHECK(session.model.refusal(session.state, exact) == isolation_level);
}

TEST_CASE("after an error, MySQL's snapshot may be gone") {
  Session<MysqlTransaction> session(Engine::mysql, Isolation::repeatable_read);
  session.run({"SET autocommit = 0", manual});
  session.run({read, manual_open});
  session.model.set_snapshot(Transaction::Snapshot::taken);
  session.run({write, error});
  session.run({write, manual_open});
  CHECK(session.model.snapshot_state() == Transaction::Snapshot::unknown);
}

TEST_CASE("a REPEATABLE READ snapshot dates from the transaction's first statement") {
  const cache::SnapshotTime early{invalidation::Stamp{1}};
  const cache::SnapshotTime late{invalidation::Stamp{2}};
  for (const Isolation level : {Isolation::read_committed, Isolation::repeatable_read}) {
    Session<MysqlTransaction> session(Engine::mysql, level);
    session.model.touch(early);
    session.run({"BEGIN", open});
    CHECK(session.model.snapshot(session.state, late).stamp ==
          (level == Isolation::repeatable_read ? early : late).stamp);
    session.run({"COMMIT", idle});
    CHECK(session.model.snapshot(session.state, late).stamp == late.stamp);
  }
}

}  // namespace

}  // namespace cistern::policy
