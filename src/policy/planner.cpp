#include "policy/planner.hpp"

#include "catalog/names.hpp"
#include "protocol/hash.hpp"
#include "sql/hints.hpp"

namespace cistern::policy {
namespace {

constexpr std::size_t max_cached_bytes = std::size_t{16} << 20U;
constexpr std::size_t max_remembered_text = std::size_t{64} << 10U;
constexpr std::size_t typical_plan_bytes = 3072;

constexpr std::uint64_t by_key = 1;  // In a variant: the text is a key text.

std::uint64_t plan_hash(const State& state, std::string_view text, std::uint64_t variant) {
  return protocol::hash(text) + (protocol::hash(state.scope) * ((2 * variant) + 3));
}

void note_databases(const analysis::Plan& plan, UsedDatabases& used) {
  for (const std::string& table : plan.tables) {
    const std::string database = table.substr(0, table.find('.'));
    if (!catalog::is_system_database(database)) used.add(database);
  }
}

}  // namespace

std::shared_ptr<const Planned> Planner::plan(const Statement& statement, const State& state, const CatalogView& catalog,
                                             const FindPrepared& find_prepared) {
  const std::uint64_t variant = variant_of(statement);
  // A statement prepared under another syntax is rare, and the scope does not tell it apart. A long one has no shape.
  if (statement.unread != analysis::Reason::none || statement.syntax != state.syntax ||
      statement.text.size() > sql::longest_keyed_text) {
    return analyse(statement, state, catalog, find_prepared);
  }
  const sql::Scan& scan = statement.scan;
  const CachedPlan* cached = find(state, scan.shape, variant);
  if (cached != nullptr && cached->planned->plan.bound_to_literals) cached = find(state, scan.key, variant | by_key);
  if (cached != nullptr && is_current(*cached->planned, catalog)) return cached->planned;

  auto planned = analyse(statement, state, catalog, find_prepared);
  if (!planned->plan.bound_to_connection) {
    remember(state, scan.shape, variant, planned);
    if (planned->plan.bound_to_literals) remember(state, scan.key, variant | by_key, planned);
  }
  return planned;
}

// What the rules can see of a statement that its shape does not show.
std::uint64_t Planner::variant_of(const Statement& statement) {
  if (const std::uint64_t generation = backend_.rules.generation(); !rules_ || generation != rules_generation_) {
    rules_generation_ = generation;
    rules_ = backend_.rules.current();
    proxysql_matches_.clear();
    follow_declarations();
  }
  std::uint64_t variant = 0;
  if (rules_->reads_texts()) {
    if (rules_->has_text_patterns()) variant += rules_->text_matches(statement.text);
    if (rules_->has_proxysql_patterns()) variant += proxysql_matches_.of(statement, *rules_);
  }
  if (rules_->hints()) {
    if (const auto ttl = sql::hinted_ttl(statement.text, statement.syntax)) variant += ttl->count() + 1;
  }
  return variant << 1U;
}

// An entry has the tags of the declarations that it was filled under.
void Planner::follow_declarations() {
  std::uint64_t hash = 0;
  for (const rules::RoutineDeclaration& routine : rules_->routines()) {
    hash = protocol::hash(routine.name, hash);
    for (const std::string& table : routine.reads) hash = protocol::hash(table, hash + 1);
    for (const std::string& table : routine.writes) hash = protocol::hash(table, hash + 2);
  }
  const std::scoped_lock lock(backend_.declarations.mutex);
  if (std::exchange(backend_.declarations.hash, hash).value_or(hash) != hash)
    backend_.versions.touch(std::array{invalidation::all_definitions});
}

const Planner::CachedPlan* Planner::find(const State& state, std::string_view text, std::uint64_t variant) const {
  const auto found = plans_.find(plan_hash(state, text, variant));
  const bool same = found != plans_.end() && found->second.text == text && found->second.scope == state.scope &&
                    found->second.variant == variant;
  return same ? &found->second : nullptr;
}

void Planner::remember(const State& state, std::string_view text, std::uint64_t variant,
                       const std::shared_ptr<const Planned>& planned) {
  if (text.size() > max_remembered_text) return;
  const std::size_t cost =
      text.size() + state.scope.size() + (2 * planned->plan.digest_text.size()) + typical_plan_bytes;
  if (bytes_ + cost > max_cached_bytes) {
    plans_.clear();
    bytes_ = 0;
  }
  const CachedPlan cached{state.scope, std::string(text), variant, planned};
  if (plans_.insert_or_assign(plan_hash(state, text, variant), cached).second) bytes_ += cost;
}

std::shared_ptr<const Planned> Planner::analyse(const Statement& statement, const State& state,
                                                const CatalogView& catalog, const FindPrepared& find_prepared,
                                                bool outdated) const {
  const std::shared_ptr<const catalog::Schema> schema = catalog.published->schema();
  auto planned = std::make_shared<Planned>();
  planned->schema = schema;
  planned->rules_generation = rules_generation_;
  planned->rules = rules_;
  analysis::Plan& plan = planned->plan;
  if (statement.unread != analysis::Reason::none) {
    plan = analysis::opaque_plan(backend_.engine, statement.unread);
    return planned;
  }

  analysis::Context context{.syntax = statement.syntax,
                            .schema = schema.get(),
                            .role = state.role,
                            .temporaries = state.temporaries,
                            .has_unlisted_temporaries = state.has_unlisted_temporaries,
                            .has_plain_strings = state.has_plain_strings,
                            .declarations = rules_->routines(),
                            .find_prepared = find_prepared,
                            .outdated = outdated};
  if (state.known) context.search_path = state.search_path;
  plan = analysis::analyse(statement.text, context);
  if (plan.bound_to_connection && backend_.engine == Engine::mysql && context.search_path) {
    // What EXECUTE names keeps the database that it was prepared in.
    context.search_path.reset();
    plan = analysis::analyse(statement.text, context);
    plan.wants_state = false;
  }
  plan.bound_to_connection |= outdated;
  if (plan.is_read) {
    const std::string proxysql_text = rules_->has_proxysql_patterns() ? proxysql_text_of(statement) : std::string();
    planned->rule =
        planned->rules->match({plan.digest, plan.digest_text, plan.tables, state.user, state.database, backend_.name,
                               statement.text, sql::hinted_ttl(statement.text, statement.syntax), proxysql_text});
    planned->flushes = {invalidation::rule_tag(planned->rule ? planned->rule->name : std::string()),
                        invalidation::digest_tag(plan.digest), backend_.database_tag(state.database)};
    planned->refreshes_or_verifies = planned->rule && (planned->rule->refresh || planned->rule->verify > 0);
    planned->written_by_server = schema && !schema->server_code.empty() && server_writes(schema).reach(plan);
  }
  if (backend_.engine == Engine::mysql) note_databases(plan, backend_.used_databases);
  return planned;
}

const ServerWrites& Planner::server_writes(const std::shared_ptr<const catalog::Schema>& schema) const {
  if (server_writes_of_.lock() != schema) server_writes_ = ServerWrites(*schema, backend_.engine);
  server_writes_of_ = schema;
  return server_writes_;
}

}  // namespace cistern::policy
