#pragma once

#include "session/mysql/channel.hpp"
#include "session/mysql/diagnostics.hpp"
#include "session/mysql/statements.hpp"
#include "session/mysql/substitution.hpp"

namespace cistern::session::mysql {

// The capabilities that change the bytes of a result.
inline constexpr std::uint64_t framing = wire::capability::deprecate_eof | wire::capability::session_track |
                                         wire::capability::extended_metadata | wire::capability::query_attributes |
                                         (1U << 4U) /* no schema */ | (1U << 6U) /* ODBC */ |
                                         (1U << 8U) /* ignore space */;

// What the parts of a MySQL session share.
struct SessionState {
  // The client's statement that the server is running.
  struct Running {
    policy::InFlightStatement statement;
    std::uint64_t skipped_rows = 0;             // By its LIMIT.
    std::optional<std::uint64_t> matched_rows;  // By its UPDATE.
    bool has_results = false;                   // An earlier statement of its text has been answered.
    bool may_keep_warnings = false;             // Its reply can be learnt though it counts some.
    policy::Verdict verdict = policy::Verdict::succeeded;
  };

  explicit SessionState(SessionContext& shared) : context(shared), channel(shared) {}

  [[nodiscard]] policy::Policy& policy() const { return *context.policy; }
  [[nodiscard]] bool is_mariadb() const { return identity.flavour == policy::Flavour::mariadb; }
  // What the statement that was just answered has left for FOUND_ROWS(). Absent if it has not touched that.
  [[nodiscard]] std::optional<Diagnostics::Count> count_left(bool succeeded) const;
  // Before a query of Cistern's replaces the server's count. It asks for one that only the server knows.
  void save_found_rows();

  // After a login or a reset.
  void start_afresh(policy::ServerConnection& server, invalidation::Stamp login_began) {
    statements.clear();
    diagnostics = {};
    identity.wire = std::to_string(channel.capabilities & framing);
    context.start_policy(server, identity, channel.status.syntax(), login_began);
  }
  Step send_probe();

  SessionContext& context;
  Channel channel;
  policy::Identity identity;
  Statements statements;
  Diagnostics diagnostics;
  Running running;
  std::unique_ptr<Substitution> substitution;  // For the present command, if another text runs in its place.
};

}  // namespace cistern::session::mysql
