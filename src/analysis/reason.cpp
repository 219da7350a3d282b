#include "analysis/reason.hpp"

#include <array>

namespace cistern::analysis {
namespace {

// In the order of `Reason`. docs/bypass-reasons.md says the same, and a test compares them.
constexpr auto explanations = std::to_array<Explanation>({
    {"none", "The read may be cached.", "None is needed."},
    {"not_a_read", "The statement is not a SELECT, VALUES or TABLE, or it holds a write.",
     "None is needed: only reads are cached."},
    {"several_statements", "One message holds several statements.", "Send each read by itself."},
    {"not_understood", "The statement could not be parsed, or is past a limit of the parser.",
     "Use UTF-8 on the connection, and check the statement for a syntax error."},
    {"statement_too_large", "The read is over 1 MB, or the message over 16 MB.",
     "Send large values as parameters, or in batches."},
    {"no_table", "The read uses no table, like a health check.", "None is needed: it is meant to reach the database."},
    {"unknown_relation", "The read names a table or view that is not in the catalog.",
     "Check the name, and that the monitor account may see it. A new table is found at the next poll."},
    {"uncacheable_relation",
     "The read uses a sequence, a system, foreign or unlogged table, a table that is not InnoDB, or a relation that "
     "the monitor may not inspect.",
     "It depends on the relation: the console's bypasses names that, and gives its cure."},
    {"temporary_table", "The read names a temporary table of this connection.",
     "Read temporary tables in statements of their own, and do not name one after a real table."},
    {"locking_read", "The read locks rows, with FOR UPDATE, FOR SHARE or LOCK IN SHARE MODE.",
     "Drop the locking clause where no lock is needed."},
    {"side_effect",
     "The read also does something: it writes through a routine, takes a lock, advances a sequence, changes a setting, "
     "or has INTO or SQL_NO_CACHE.",
     "Move the effect to a statement of its own."},
    {"opaque_routine",
     "The read calls a routine whose tables Cistern cannot work out: one with dynamic SQL, in another language, or not "
     "in the catalog.",
     "Write it in static SQL that the monitor may read, or declare its tables in the rules file."},
    {"connection_value",
     "The read depends on a variable, or on other state of the connection or server that is not part of what "
     "identifies an entry.",
     "Pass the value as a parameter."},
    {"volatile_value",
     "The read depends on the clock or on randomness, perhaps through a view, a policy or a literal such as 'now'.",
     "Pass a rounded time as a parameter, or set allow_volatile on the rule."},
    {"catalog_unavailable", "The catalog of this database has not been loaded, or not been checked in time.",
     "Run cistern check, and look for the monitor's error in the log."},
    {"no_rule", "No enabled rule matches the read.", "Add a rule that matches it."},
    {"rule_says_no", "The first rule that matches has cache = false.",
     "Change that rule, or put a narrower one before it."},
    {"verified", "The read would have been a hit, and its rule's verify sent it to the database to be compared.",
     "None is needed: lower verify to get these hits."},
    {"unknown_state", "The connection's settings or temporary objects cannot be known, as after MySQL's dynamic SQL.",
     "Reconnect, or keep such work on connections of its own."},
    {"prepared_in_other_state",
     "The statement, or a routine that it calls, was planned under another database, role or settings, which the "
     "server may still apply.",
     "Prepare it again after USE or SET. For a routine, send DISCARD PLANS."},
    {"isolation_level",
     "The cache may not match the transaction's snapshot: the read's rows have been written since, or its isolation "
     "level is never cached.",
     "Use READ COMMITTED or shorter transactions, or set allow_repeatable_read on the rule."},
    {"transaction_wrote",
     "The transaction has written or locked rows, and either the result is not cached yet or those writes may have "
     "changed it.",
     "Read before the first write, or after the commit."},
    {"transaction_failed", "The transaction has failed, so the database must refuse the read.", "Roll back."},
    {"tables_locked", "The connection holds LOCK TABLES or a global read lock.", "Send UNLOCK TABLES."},
    {"pipelined", "The read was sent behind statements that were not yet answered, and they could change its result.",
     "Wait for earlier replies before sending a read that should hit."},
    {"cursor", "The read uses a MySQL cursor, long data, or a row limit that leaves rows to fetch.",
     "Fetch the whole result at once."},
    {"schema_changing", "Something that the read depends on was just redefined, and the catalog is being reloaded.",
     "None is needed: caching resumes after the reload."},
    {"write_in_progress", "A write to the read's rows is being committed.",
     "None is needed: caching resumes after the commit."},
    {"not_current",
     "Cistern cannot confirm that it has seen all recent writes, or that the client's connection is to the server that "
     "the monitor watches.",
     "See backends, members and feeds in the console."},
    {"other_instance", "Another instance uses the database, and neither Redis nor the change feed tells of its writes.",
     "Give every instance the same --redis, set up the change feed, or set --consistency ttl."},
    {"written_by_server",
     "An event, a login trigger or init_connect may write a table of the read, and no change feed shows when.",
     "Set up the change feed, or set invalidate = false on the rule."},
    {"cannot_wait",
     "The same read is running on another connection, and this transaction may hold locks that it needs.",
     "Read outside the transaction."},
    {"waited_too_long", "The same read was running on another connection, and did not finish in time.",
     "Make the query faster, or raise --fill-wait."},
    {"result_too_large", "The result is larger than one entry may be.",
     "Read fewer rows or columns, or raise --max-entry."},
    {"result_has_warnings", "The database sent a warning or a notice with the result.", "Fix what it warns of."},
    {"result_empty",
     "The result has no rows, and the rule has cache_empty = false or, on MySQL, an OFFSET passed the last row.",
     "Set cache_empty = true on the rule."},
    {"result_is_error", "The database answered with an error.", "Fix the statement: errors are never stored."},
});
static_assert(explanations.size() == reason_count);

}  // namespace

const Explanation& explain(Reason reason) { return explanations.at(static_cast<std::size_t>(reason)); }

}  // namespace cistern::analysis
