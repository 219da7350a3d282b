// What goes on without a client: the fleet, background queries and change feeds.
#include "admin/proxy_view.hpp"

namespace cistern::admin {
namespace {

Rows members(const ProxyView& proxy) {
  Rows rows;
  for (const fleet::Peer& peer : proxy.hub != nullptr ? proxy.hub->peers() : std::vector<fleet::Peer>()) {
    rows.push_back(
        {peer.backend, peer.name, number(peer.is_self), peer.lag ? Cell(*peer.lag) : Cell(), text_or_null(peer.error)});
  }
  return rows;
}

Rows jobs(const ProxyView& proxy) {
  const refresh::Scheduler::Usage usage =
      proxy.scheduler != nullptr ? proxy.scheduler->usage() : refresh::Scheduler::Usage();
  return {
      {number(usage.queued), number(usage.running), number(usage.done), number(usage.failed), number(usage.dropped)}};
}

Rows dead_letters(const ProxyView& proxy) {
  Rows rows;
  if (proxy.scheduler == nullptr) return rows;
  for (const refresh::Scheduler::DeadLetter& letter : proxy.scheduler->dead_letters()) {
    rows.push_back({letter.backend, letter.database, letter.user, letter.digest_text, letter.error});
  }
  return rows;
}

Rows feeds(const ProxyView& proxy) {
  Rows rows;
  for (const Monitors& monitors : proxy.monitors) {
    const changes::Follower* const follower = monitors.follower;
    if (follower == nullptr) continue;
    for (const changes::FeedStatus& feed : follower->status()) {
      rows.push_back({follower->backend(), text_or_null(feed.database), feed.state_name(),
                      feed.lag ? number(feed.lag->count()) : Cell(), text_or_null(feed.error),
                      text_or_null(feed.unfollowed)});
    }
  }
  return rows;
}

}  // namespace

void add_background(CommandRegistry& registry, ProxyView& proxy) {
  const auto add = [&](const char* name, const char* help, const char* columns, Rows (*fill)(const ProxyView&)) {
    registry.tables.push_back({name, help, columns_of(columns), [&proxy, fill](const Draft&) { return fill(proxy); }});
  };
  add("members", "The fleet's instances", "backend name self:b lag_ms:i error", members);
  add("jobs", "Background queries", "queued:i running:i done:i failed:i dropped:i", jobs);
  add("dead_letters", "Those that were given up", "backend database user digest_text error", dead_letters);
  add("feeds", "The change feeds", "backend database state lag_ms:i error unfollowed", feeds);
  const auto clear = [&proxy](bool retry) {
    return action([&proxy, retry](auto) {
      if (proxy.scheduler != nullptr) proxy.scheduler->clear_dead_letters(retry);
    });
  };
  registry.commands.push_back({"RETRY DEAD LETTERS", "Queues them again", Command::Effect::acts, clear(true)});
  registry.commands.push_back({"CLEAR DEAD LETTERS", "Forgets them", Command::Effect::acts, clear(false)});
}

}  // namespace cistern::admin
