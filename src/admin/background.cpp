// What goes on without a client: the fleet, background queries and change feeds.
#include "admin/site.hpp"

namespace cistern::admin {
namespace {

Rows members(const Site& site) {
  Rows rows;
  for (const fleet::Peer& peer : site.hub != nullptr ? site.hub->peers() : std::vector<fleet::Peer>()) {
    rows.push_back(
        {peer.backend, peer.name, number(peer.is_self), peer.lag ? Cell(*peer.lag) : Cell(), text_or_null(peer.error)});
  }
  return rows;
}

Rows jobs(const Site& site) {
  const refresh::Scheduler::Usage usage =
      site.scheduler != nullptr ? site.scheduler->usage() : refresh::Scheduler::Usage();
  return {
      {number(usage.queued), number(usage.running), number(usage.done), number(usage.failed), number(usage.dropped)}};
}

Rows dead_letters(const Site& site) {
  Rows rows;
  if (site.scheduler == nullptr) return rows;
  for (const refresh::Scheduler::DeadLetter& letter : site.scheduler->dead_letters()) {
    rows.push_back({letter.backend, letter.database, letter.user, letter.digest_text, letter.error});
  }
  return rows;
}

Rows feeds(const Site& site) {
  Rows rows;
  for (const Monitors& monitors : site.monitors) {
    const changes::Follower* const follower = monitors.follower;
    if (follower == nullptr) continue;
    for (const changes::FeedStatus& feed : follower->status()) {
      rows.push_back({follower->backend(), text_or_null(feed.database), feed.state,
                      feed.lag ? number(feed.lag->count()) : Cell(), text_or_null(feed.error),
                      text_or_null(feed.unfollowed)});
    }
  }
  return rows;
}

}  // namespace

void add_background(Menu& menu, Site& site) {
  const auto add = [&](const char* name, const char* help, const char* columns, Rows (*fill)(const Site&)) {
    menu.tables.push_back({name, help, columns_of(columns), [&site, fill](const Draft&) { return fill(site); }});
  };
  add("members", "The fleet's instances", "backend name self:b lag_ms:i error", members);
  add("jobs", "Background queries", "queued:i running:i done:i failed:i dropped:i", jobs);
  add("dead_letters", "Those that were given up", "backend database user digest_text error", dead_letters);
  add("feeds", "The change feeds", "backend database state lag_ms:i error unfollowed", feeds);
  const auto clear = [&site](bool retry) {
    return action([&site, retry](auto) {
      if (site.scheduler != nullptr) site.scheduler->clear_dead_letters(retry);
    });
  };
  menu.commands.push_back({"RETRY DEAD LETTERS", "Queues them again", Command::Effect::acts, clear(true)});
  menu.commands.push_back({"CLEAR DEAD LETTERS", "Forgets them", Command::Effect::acts, clear(false)});
}

}  // namespace cistern::admin
