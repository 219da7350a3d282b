// FLUSH CACHE marks tags, as a write does, so that a fill under way is outdated too.
#include <future>

#include "admin/site.hpp"
#include "rules/quantity.hpp"

namespace cistern::admin {
namespace {

void flush(Site& site, cache::Tag tag) {
  for (session::Backend* backend : site.backends) {
    const cache::Hold hold(backend->versions, {&tag, 1});
    if (backend->fleet == nullptr) continue;
    const auto logged = std::make_shared<std::promise<void>>();
    const auto intent = backend->fleet->intend({.tags = {tag}}, [logged] { logged->set_value(); });
    logged->get_future().wait();
    backend->fleet->announce({.tags = {tag}});
  }
}

void flush_rule(Site& site, const std::string& name) {
  if (site.keeper.current()->find(name) == nullptr && name != rules::hint_rule) {
    throw rules::Mistake("no rule is named " + rules::quote(name));
  }
  flush(site, cache::rule_tag(name));
}

}  // namespace

void flush_everything(Site& site) {
  flush(site, cache::all_definitions);
  site.store.clear();
}

void add_flushes(Menu& menu, Site& site) {
  const auto add = [&](const char* syntax, const char* help, void (*act)(Site&, const std::string&)) {
    menu.commands.push_back(
        {syntax, help, Command::Effect::acts, action([&site, act](auto arguments) { act(site, arguments[0]); })});
  };
  menu.commands.push_back({"FLUSH CACHE", "Drops every cached result", Command::Effect::acts,
                           action([&site](auto) { flush_everything(site); })});
  add("FLUSH CACHE RULE name", "Drops those that this rule would serve", flush_rule);
  add("FLUSH CACHE TABLE name", "Drops those that rest on a table or view of this name, in any schema",
      [](Site& target, const std::string& name) {
        // A dot may end the schema, or be part of the name.
        flush(target, cache::definition_tag(name));
        flush(target, cache::definition_tag(name.substr(name.find('.') + 1)));
      });
  add("FLUSH CACHE DIGEST digest", "Drops those of this digest",
      [](Site& target, const std::string& digest) { flush(target, cache::digest_tag(rules::parse_digest(digest))); });
}

}  // namespace cistern::admin
