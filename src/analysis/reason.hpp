#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace cistern::analysis {

// Why a statement went to the database without being looked up or stored.
enum class Reason : std::uint8_t {
  none,
  // From the statement and the catalog.
  not_a_read,
  several_statements,
  not_understood,
  statement_too_large,
  no_table,
  unknown_relation,
  uncacheable_relation,
  temporary_table,
  locking_read,
  side_effect,
  opaque_routine,
  connection_value,
  volatile_value,  // The clock or randomness, and nothing worse. `allow_volatile` lifts it.
  catalog_unavailable,
  // From the rules.
  no_rule,
  rule_says_no,
  verified,
  // From the connection.
  unknown_state,
  prepared_in_other_state,
  isolation_level,
  transaction_wrote,
  transaction_failed,
  tables_locked,
  pipelined,
  cursor,
  // From the moment, or the result.
  schema_changing,
  write_in_progress,
  not_current,
  other_instance,
  written_by_server,
  cannot_wait,
  waited_too_long,
  result_too_large,
  result_has_warnings,
  result_empty,
  result_is_error,
};

inline constexpr std::size_t reason_count = static_cast<std::size_t>(Reason::result_is_error) + 1;

struct Explanation {
  std::string_view name;
  std::string_view meaning;
  std::string_view cure;
};

const Explanation& explain(Reason reason);

}  // namespace cistern::analysis
