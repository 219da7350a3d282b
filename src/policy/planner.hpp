#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <functional>
#include <memory>
#include <string>

#include "policy/backend.hpp"
#include "policy/proxysql_matches.hpp"
#include "policy/server_writes.hpp"
#include "policy/statement.hpp"

namespace cistern::policy {

// A session's view of the catalog. It pins no schema, so an idle session keeps no old one in memory.
struct CatalogView {
  std::shared_ptr<const catalog::Published> published;
  std::weak_ptr<const catalog::Schema> schema;
};

// One thread's cache of plans for one backend.
class Planner {
 public:
  using FindPrepared = decltype(analysis::Context::find_prepared);

  explicit Planner(Backend& backend) : backend_(backend) {}

  [[nodiscard]] bool is_current(const Planned& planned, const CatalogView& catalog) const {
    return planned.rules_generation == backend_.rules.generation() && !planned.schema.owner_before(catalog.schema) &&
           !catalog.schema.owner_before(planned.schema) && !planned.plan.bound_to_connection;
  }

  std::shared_ptr<const Planned> plan(const Statement& statement, const State& state, const CatalogView& catalog,
                                      const FindPrepared& find_prepared);
  // Neither reads nor fills the cache. `outdated` is as in `analysis::Context`.
  [[nodiscard]] std::shared_ptr<const Planned> analyse(const Statement& statement, const State& state,
                                                       const CatalogView& catalog, const FindPrepared& find_prepared,
                                                       bool outdated = false) const;

 private:
  struct CachedPlan {
    std::string scope;
    std::string text;  // A shape, or the key text of a plan that is bound to its literals.
    std::uint64_t variant = 0;
    std::shared_ptr<const Planned> planned;
  };

  std::uint64_t variant_of(const Statement& statement);
  void follow_declarations();
  [[nodiscard]] const CachedPlan* find(const State& state, std::string_view text, std::uint64_t variant) const;
  void remember(const State& state, std::string_view text, std::uint64_t variant,
                const std::shared_ptr<const Planned>& planned);

  [[nodiscard]] const ServerWrites& server_writes(const std::shared_ptr<const catalog::Schema>& schema) const;

  Backend& backend_;
  mutable ServerWrites server_writes_;
  mutable std::weak_ptr<const catalog::Schema> server_writes_of_;
  std::shared_ptr<const rules::RuleSet> rules_;
  ProxysqlMatches proxysql_matches_;
  std::uint64_t rules_generation_ = 0;
  boost::unordered_flat_map<std::uint64_t, CachedPlan> plans_;
  std::size_t bytes_ = 0;
};

}  // namespace cistern::policy
