// FLUSH CACHE marks tags, as a write does, so that a fill under way is outdated too.
#include <future>

#include "admin/proxy_view.hpp"
#include "rules/quantity.hpp"

namespace cistern::admin {
namespace {

void flush(ProxyView& proxy, invalidation::Tag tag) {
  for (policy::Backend* backend : proxy.backends) {
    const invalidation::Hold hold(backend->versions, {&tag, 1});
    if (backend->fleet == nullptr) continue;
    const auto logged = std::make_shared<std::promise<void>>();
    const auto intent = backend->fleet->intend({.tags = {tag}}, [logged] { logged->set_value(); });
    logged->get_future().wait();
    backend->fleet->announce({.tags = {tag}});
  }
}

void flush_rule(ProxyView& proxy, const std::string& name) {
  if (proxy.rule_manager.current()->find(name) == nullptr && name != rules::hint_rule) {
    throw rules::Mistake("no rule is named " + rules::quote(name));
  }
  flush(proxy, invalidation::rule_tag(name));
}

}  // namespace

void flush_everything(ProxyView& proxy) {
  flush(proxy, invalidation::all_definitions);
  proxy.store.clear();
}

void add_flushes(CommandRegistry& registry, ProxyView& proxy) {
  const auto add = [&](const char* syntax, const char* help, void (*act)(ProxyView&, const std::string&)) {
    registry.commands.push_back(
        {syntax, help, Command::Effect::acts, action([&proxy, act](auto arguments) { act(proxy, arguments[0]); })});
  };
  registry.commands.push_back({"FLUSH CACHE", "Drops every cached result", Command::Effect::acts,
                               action([&proxy](auto) { flush_everything(proxy); })});
  add("FLUSH CACHE RULE name", "Drops those that this rule would serve", flush_rule);
  add("FLUSH CACHE TABLE name", "Drops those that depend on a table or view of this name, in any schema",
      [](ProxyView& target, const std::string& name) {
        // A dot may end the schema, or be part of the name.
        flush(target, invalidation::definition_tag(name));
        flush(target, invalidation::definition_tag(name.substr(name.find('.') + 1)));
      });
  // It is flushed all the same, since another instance may use a database that this one does not.
  registry.commands.back().review = [&proxy](std::span<const std::string> arguments) {
    const std::string& name = arguments[0];
    if (!proxy.lacks_table(name.substr(name.find('.') + 1)) || !proxy.lacks_table(name)) return std::string();
    return "no table or view in use is named " + rules::quote(name);
  };
  add("FLUSH CACHE DIGEST digest", "Drops those of this digest", [](ProxyView& target, const std::string& digest) {
    flush(target, invalidation::digest_tag(rules::parse_digest(digest)));
  });
}

}  // namespace cistern::admin
