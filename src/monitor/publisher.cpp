#include "monitor/publisher.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "catalog/diff.hpp"
#include "catalog/names.hpp"

namespace cistern::monitor {

// Returns a stamp that nothing after this call can take.
std::uint64_t Publisher::tick() {
  const auto stamp = static_cast<std::uint64_t>(versions_.now());
  versions_.touch({});
  return stamp;
}

void Publisher::begin() { load_began_ = tick(); }

bool Publisher::advance_eras(std::optional<std::uint64_t> privileges) {
  const bool changed = privileges != privileges_;
  if (changed && privileges_) eras_.back().until = privileges_last_seen_;
  if (changed && privileges) {
    if (eras_.size() == max_eras) eras_.erase(eras_.begin());
    // Also the first era starts only now: an earlier login may have got other privileges.
    eras_.push_back({.from = tick() + 1, .privileges = *privileges});
  }
  privileges_ = privileges;
  privileges_last_seen_ = load_began_;
  return changed;
}

bool Publisher::publish(catalog::Loaded loaded, const invalidation::SchemaChange& announced) {
  invalidation::Hold hold;
  if (std::exchange(server_run_, loaded.server_run).value_or(loaded.server_run) != loaded.server_run) {
    hold.add(versions_, std::array{invalidation::all_rows, invalidation::all_definitions});
  }
  const bool new_era = advance_eras(loaded.privileges);
  if (!loaded.schema) return false;

  if (const auto before = published_.schema()) {
    // A poll can see a change before `reload` is called for it, but its tag is held by then.
    const auto is_announced = [&](const catalog::Name& name) {
      return versions_.is_held(invalidation::definition_tag(name.name)) ||
             versions_.is_held(invalidation::definition_tag(name.schema, name.name)) ||
             versions_.is_held(invalidation::all_definitions) ||
             std::ranges::any_of(announced.names, [&](const auto& given) {
               return catalog::folded(given) == catalog::folded(name.name);
             });
    };
    const std::vector<invalidation::Tag> tags = catalog::changed_tags(*before, *loaded.schema, is_announced);
    if (tags.empty() && !new_era && before->server_run == loaded.server_run) return false;
    hold.add(versions_, tags);
    // Connections of Cistern's own must log in again.
    if (new_era) hold.add(versions_, std::array{invalidation::all_definitions});
  }
  loaded.schema->server_run = loaded.server_run;
  loaded.schema->privilege_eras = eras_;
  published_.publish(std::make_shared<const catalog::Schema>(std::move(*loaded.schema)));
  return true;
}

// Writes that were carried while it was unconfirmed have marked every row, so no entry needs to go here.
void Publisher::confirm(catalog::Freshness::Instant until) { published_.freshness().catalog_until = until; }

void Publisher::withdraw() {
  if (!published_.schema()) return;
  const invalidation::Hold hold(versions_, std::array{invalidation::all_definitions});
  published_.publish(nullptr);
}

}  // namespace cistern::monitor
