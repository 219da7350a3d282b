#include "policy/entries.hpp"

#include <array>
#include <bit>

namespace cistern::policy {
namespace {

struct KeyHead {
  Fingerprint state;
  std::uint64_t salt;
  // Of the parts that nothing else delimits.
  std::uint32_t text_size;
  std::uint32_t types_size;
};

}  // namespace

cache::Key build_key(const ClientState& client, const Offer& offer) {
  const Statement& statement = offer.statement;
  const sql::Plan& plan = offer.plan();
  const State& state = client.state();
  const WireForm<std::string_view>& wire = offer.request.wire;
  const std::string& text = statement.scan.key;
  const std::uint64_t columns = statement.origin ? statement.origin->columns : plan.columns_hash;
  const auto head = std::bit_cast<std::array<char, sizeof(KeyHead)>>(KeyHead{
      state.fingerprint, client.backend.engine == Engine::mysql ? client.privileges.key(client.server) : columns,
      static_cast<std::uint32_t>(text.size()), static_cast<std::uint32_t>(wire.types.size())});

  std::string& key = client.worker.key;
  key.clear();
  key.append(head.data(), head.size()).append(text);
  for (const std::string& name : plan.settings) key.append(*state.setting(name)).push_back('\0');
  for (const std::string_view part : {wire.form, wire.types, wire.arguments, wire.values}) {
    if (!part.empty()) key.append(part);
  }
  return cache::Key(key);
}

bool can_serve(const ClientState& client, const cache::Entry& entry, const Planned& planned,
               std::chrono::milliseconds max_age) {
  const cache::SnapshotTime snapshot = entry.snapshot_time();
  if (client.worker.now - snapshot.time >= max_age) return false;
  if (!planned.rule->cache_empty && entry.facts().rows == 0) return false;
  return is_unchanged(client, snapshot.stamp, entry.dependencies(), *planned.rule) &&
         client.backend.versions.unchanged_since(planned.flushes, snapshot.stamp);
}

std::chrono::milliseconds fill_wait(const ClientState& client) {
  // Preparing a statement takes a lock, behind which a schema change from outside could hold up the leader.
  constexpr std::chrono::milliseconds wait_with_locks{1000};
  std::chrono::milliseconds limit = client.backend.fill_wait;
  const std::chrono::milliseconds statement_timeout = client.state().statement_timeout;
  if (statement_timeout.count() > 0) limit = std::min(limit, statement_timeout);
  return client.transaction->prepared_statements() ? std::min(limit, wait_with_locks) : limit;
}

}  // namespace cistern::policy
