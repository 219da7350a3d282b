#include "fleet/ledger.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace cistern::fleet {
namespace {

using Kind = Record::Kind;

constexpr std::array every_row{invalidation::all_rows};

}  // namespace

Ledger::Ledger(std::string member, invalidation::Versions& versions, catalog::Source& catalog)
    : member_(std::move(member)), versions_(versions), catalog_(catalog) {
  restart({}, false);
}

void Ledger::restart(policy::Position start, bool doubt) {
  if (doubt) catalog_.doubt_everything();
  position_ = start;
  floor_ = last_redefinition_ = start.index;
  late_.release();
  last_.reset(static_cast<std::uint64_t*>(std::calloc(invalidation::tag_count, sizeof(std::uint64_t))));
  if (!last_) throw std::bad_alloc();
  last(invalidation::outdated) = UINT64_MAX;
  last_rested_on_.clear();
  intents_.clear();
}

void Ledger::apply(const Record& record) {
  ++position_.index;
  const policy::Notice& notice = record.notice;
  switch (record.kind) {
    case Kind::commit: return commit(record);
    case Kind::intent: {
      if (record.member == member_) return;
      Intent& intent = intents_[{record.member, record.intent}];
      intent.rests_on = notice.rests_on;
      intent.redefines = notice.change.has_value();
      intent.hold.add(versions_, notice.tags);
      intent.hold.add(versions_, notice.redefines);
      if (!unchanged_since(notice.rests_on, notice.known)) intent.hold.add(versions_, every_row);
      return;
    }
    case Kind::followed: return;
    case Kind::release:
      // The commit's own record came before, and has marked what it changed.
      if (auto found = intents_.extract({record.member, record.intent})) found.mapped().hold.cancel();
      return;
    case Kind::gone:
    case Kind::lost:
      catalog_.doubt_everything();
      floor_ = position_.index;
      std::erase_if(intents_, [&](const auto& pair) { return pair.first.first == record.member; });
  }
}

void Ledger::apply_death(const std::string& member, const policy::Notice& lease) {
  ++position_.index;
  invalidation::Hold hold;
  hold_lease(lease, hold);
  bool redefines = std::ranges::binary_search(hold.tags(), invalidation::all_definitions);
  for (auto each = intents_.lower_bound({member, 0}); each != intents_.end() && each->first.first == member;) {
    redefines |= each->second.redefines;
    hold.absorb(std::move(each->second.hold));
    each = intents_.erase(each);
  }
  note({.tags = {hold.tags().begin(), hold.tags().end()}}, position_.index);
  if (redefines) {
    catalog_.doubt_everything();
    floor_ = position_.index;
  } else if (!hold.empty()) {
    catalog_.outlive_running(std::move(hold));
  }
}

// The records of a member that has caught up have marked what it wrote, so the old hold leaves no stamp.
void Ledger::hold_leases(std::span<const policy::Notice> late) {
  invalidation::Hold hold;
  for (const policy::Notice& lease : late) hold_lease(lease, hold);
  std::exchange(late_, std::move(hold)).cancel();
}

// A trigger that is newer than the lease may take its writes anywhere.
void Ledger::hold_lease(const policy::Notice& lease, invalidation::Hold& hold) const {
  if (lease.tags.empty()) return;
  hold.add(versions_, lease.tags);
  if (lease.known.history != position_.history || lease.known.index < last_redefinition_)
    hold.add(versions_, every_row);
}

void Ledger::note(const policy::Notice& notice, std::uint64_t index) {
  for (const auto* tags : {&notice.tags, &notice.redefines}) {
    for (const invalidation::Tag tag : *tags) last(tag) = std::max(last(tag), index);
  }
}

bool Ledger::unchanged_since(std::span<const invalidation::Tag> tags, policy::Position known) const {
  return known.history == position_.history && known.index >= floor_ &&
         std::ranges::all_of(tags, [&](invalidation::Tag tag) { return last(tag) <= known.index; });
}

void Ledger::commit(const Record& record) {
  const policy::Notice& notice = record.notice;
  if (crosses_a_redefinition(notice)) {
    versions_.touch(every_row);
    last(invalidation::all_rows) = std::max(last(invalidation::all_rows), position_.index);
  }
  note(notice, position_.index);
  if (!notice.redefines.empty()) last_redefinition_ = position_.index;
  if (record.member == member_) return;

  invalidation::Hold rows(versions_, notice.tags);
  versions_.attribute(notice.tags, invalidation::Writer::fleet);
  invalidation::Hold definitions(versions_, notice.redefines);
  if (notice.server_connection) {
    rows.absorb(std::move(definitions));
    catalog_.outlive(*notice.server_connection, notice.database, std::move(rows));
  } else if (notice.change) {
    catalog_.reload(notice.database, *notice.change, std::move(definitions));
  }
}

// A write that was planned without knowing of a schema change, such as a new trigger, may have gone anywhere. Either
// of the two may be logged first.
bool Ledger::crosses_a_redefinition(const policy::Notice& notice) {
  const std::uint64_t known = notice.known.history == position_.history ? notice.known.index : 0;
  bool crosses = !notice.rests_on.empty() && !unchanged_since(notice.rests_on, notice.known);
  for (const invalidation::Tag tag : notice.redefines) {
    crosses = crosses || last_rested_on_[tag] > known;
    for (auto& [key, intent] : intents_) {
      if (std::ranges::count(intent.rests_on, tag) > 0) intent.hold.add(versions_, every_row);
    }
  }
  for (const invalidation::Tag tag : notice.rests_on) last_rested_on_[tag] = position_.index;
  return crosses;
}

}  // namespace cistern::fleet
