// EXPLAIN CACHE: what would become of a query on a fresh connection.
#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <future>

#include "admin/proxy_view.hpp"
#include "catalog/loader.hpp"
#include "rules/quantity.hpp"

namespace cistern::admin {
namespace {

using analysis::Reason;

constexpr std::chrono::seconds catalog_wait{3};

std::size_t choose_backend(const std::vector<config::Backend>& backends, const std::string& name) {
  if (name.empty() && backends.size() == 1) return 0;
  if (name.empty()) throw rules::Mistake("there are several backends; write EXPLAIN CACHE BACKEND name query");
  const auto found = std::ranges::find(backends, name, &config::Backend::name);
  if (found == backends.end()) throw rules::Mistake("no backend is named " + rules::quote(name));
  return found - backends.begin();
}

policy::CatalogView await_catalog(catalog::Source& source, const std::string& database) {
  policy::CatalogView view{source.watch(database)};
  const auto loaded = std::make_shared<std::promise<void>>();
  std::future<void> done = loaded->get_future();
  if (source.await_load(database, [loaded] { loaded->set_value(); })) done.wait_for(catalog_wait);
  return view;
}

Reason reason_for(const policy::Planned& planned, const policy::Statement& statement) {
  const Reason reason = planned.refusal();
  if (reason != Reason::none) return reason;
  analysis::ReadTags tags;
  tags.assign(planned.plan, {statement.text, statement.scan.literals});
  return planned.allows(tags.bypass()) ? Reason::none : tags.bypass();
}

Rows explain(ProxyView& proxy, std::span<const std::string> arguments) {
  const std::size_t index = choose_backend(proxy.settings.backends, arguments[0]);
  const config::Backend& config = proxy.settings.backends[index];
  const bool postgres = config.engine == Engine::postgres;
  policy::State state{.known = true, .user = arguments[2], .database = arguments[1]};
  if (state.database.empty()) state.database = postgres ? catalog::home_database(config) : config.database;
  state.syntax = {config.engine, !postgres, sql::Encoding::utf8,
                  postgres ? sql::DoubleQuotes::identifier : sql::DoubleQuotes::string};
  state.search_path = postgres ? std::vector<std::string>{state.user, "public"} : std::vector{state.database};

  policy::Statement statement{.text = arguments[3], .syntax = state.syntax, .unread = Reason::none};
  sql::scan(statement.text, statement.syntax, statement.scan);
  policy::Backend& backend = *proxy.backends[index];
  const auto planned = policy::Planner(backend).plan(statement, state, await_catalog(backend.catalog, state.database),
                                                     [](std::string_view) { return std::nullopt; });
  const analysis::Plan& plan = planned->plan;
  const Reason reason = reason_for(*planned, statement);
  const analysis::Diagnosis why = reason == Reason::none ? analysis::Diagnosis() : diagnose(reason, plan.obstacle);
  const analysis::Values values{statement.text, statement.scan.literals};
  const analysis::Evictions evictions = describe_evictions(plan, planned->schema.lock().get(), &values);
  return {{number(reason == Reason::none), text_or_null(planned->rule ? planned->rule->name : ""),
           reason == Reason::none ? Cell(rules::format_duration(planned->rule->ttl)) : Cell(),
           text_or_null(boost::join(plan.tables, ", ")), text_or_null(boost::join(analysis::row_key_names(plan), ", ")),
           reason == Reason::none ? Cell() : std::string(analysis::explain(reason).name), text_or_null(why.meaning),
           text_or_null(why.cure), rules::format_digest(plan.digest), plan.digest_text, text_or_null(evictions.what),
           text_or_null(evictions.why_no_finer)}};
}

}  // namespace

void add_explain(CommandRegistry& registry, ProxyView& proxy) {
  registry.commands.push_back(
      {"EXPLAIN CACHE [BACKEND name] [DATABASE name] [USER name] query...",
       "A read's rule and row keys, or why it is not cached; what a write would evict", Command::Effect::reads,
       [&proxy](auto arguments, Draft&) { return explain(proxy, arguments); },
       columns_of("cached:b rule ttl tables row_keys reason meaning cure digest digest_text evicts why_no_finer")});
}

}  // namespace cistern::admin
