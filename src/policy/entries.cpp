#include "policy/entries.hpp"

#include <array>
#include <bit>
#include <cstring>

namespace cistern::policy {
namespace {

struct KeyHead {
  Fingerprint state;
  std::uint64_t salt;
  // Of the parts that nothing else delimits.
  std::uint32_t text_size;
  std::uint32_t types_size;
};

// Writes over a buffer that only grows, which takes a third of the instructions of appending to a string.
class KeyWriter {
 public:
  explicit KeyWriter(std::string& buffer) : buffer_(buffer) {}

  [[gnu::always_inline]] void append(std::string_view part) {
    if (part.empty()) return;
    if (size_ + part.size() > buffer_.size()) buffer_.resize(size_ + part.size());
    std::memcpy(buffer_.data() + size_, part.data(), part.size());
    size_ += part.size();
  }
  [[nodiscard]] std::string_view written() const { return {buffer_.data(), size_}; }

 private:
  std::string& buffer_;
  std::size_t size_ = 0;
};

}  // namespace

cache::Key build_key(ClientState& client, const Offer& offer) {
  const Statement& statement = offer.statement;
  const analysis::Plan& plan = offer.plan();
  const State& state = client.state();
  const WireForm<std::string_view>& wire = offer.request.wire;
  const std::string& text = statement.scan.key;
  const std::uint64_t columns = statement.origin ? statement.origin->columns : plan.columns_hash;
  const auto head = std::bit_cast<std::array<char, sizeof(KeyHead)>>(KeyHead{
      state.fingerprint, client.backend.engine == Engine::mysql ? client.privileges.key(client.server) : columns,
      static_cast<std::uint32_t>(text.size()), static_cast<std::uint32_t>(wire.types.size())});

  KeyWriter key(client.worker.key);
  key.append({head.data(), head.size()});
  key.append(text);
  for (const std::string& name : plan.settings) {
    key.append(*client.tracker.setting(name));
    key.append({"\0", 1});
  }
  key.append(wire.form);
  key.append(wire.types);
  key.append(wire.arguments);
  key.append(wire.values);
  return cache::Key(key.written());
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
  // Preparing a statement takes a lock, behind which a schema change from outside could hold up the leader. And the
  // leader may need the pooled connection that a transaction keeps.
  constexpr std::chrono::milliseconds wait_with_locks{1000};
  std::chrono::milliseconds limit = client.backend.fill_wait;
  const std::chrono::milliseconds statement_timeout = client.state().statement_timeout;
  if (statement_timeout.count() > 0) limit = std::min(limit, statement_timeout);
  const bool may_block_leader = client.transaction->prepared_statements() ||
                                (client.transaction->may_be_open() && client.server.has_pooled_connection());
  return may_block_leader ? std::min(limit, wait_with_locks) : limit;
}

}  // namespace cistern::policy
