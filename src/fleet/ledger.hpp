#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdlib>
#include <map>
#include <memory>
#include <span>

#include "fleet/formats.hpp"

namespace cistern::fleet {

// What one history of the log says. It applies records to this instance's versions and catalog, and keeps the index of
// each tag's last record, by which a shared entry is judged. It knows no socket and no clock.
class Ledger {
 public:
  Ledger(std::string member, invalidation::Versions& versions, catalog::Source& catalog);

  // The records up to `start` will never be seen. With `doubt`, this instance may have relied on them.
  void restart(policy::Position start, bool doubt);
  // The next record.
  void apply(const Record& record);
  // In place of the next record: a member has died, and only its lease and its intents say what it was writing.
  void apply_death(const std::string& member, const policy::Notice& lease);
  // Holds the leases of the members whose writes may not be in the log yet, and no others.
  void hold_leases(std::span<const policy::Notice> late);
  // One of this member's own has been given this index, and may be applied only later.
  void note(const policy::Notice& notice, std::uint64_t index);

  [[nodiscard]] policy::Position position() const { return position_; }
  [[nodiscard]] bool unchanged_since(std::span<const invalidation::Tag> tags, policy::Position known) const;

 private:
  struct Intent {
    std::vector<invalidation::Tag> rests_on;
    invalidation::Hold hold;
    bool redefines = false;
  };

  [[nodiscard]] std::uint64_t& last(invalidation::Tag tag) const {
    return last_.get()[static_cast<std::uint32_t>(tag)];
  }
  void commit(const Record& record);
  void hold_lease(const policy::Notice& lease, invalidation::Hold& hold) const;
  bool crosses_a_redefinition(const policy::Notice& notice);

  std::string member_;
  invalidation::Versions& versions_;
  catalog::Source& catalog_;
  policy::Position position_;
  std::uint64_t floor_ = 0;  // An entry from before this is of no use.
  std::uint64_t last_redefinition_ = 0;
  invalidation::Hold late_;
  // From calloc, so that slots cost no memory until they are written.
  std::unique_ptr<std::uint64_t, decltype(&std::free)> last_{nullptr, std::free};
  boost::unordered_flat_map<invalidation::Tag, std::uint64_t> last_rested_on_;
  std::map<std::pair<std::string, std::uint64_t>, Intent> intents_;
};

}  // namespace cistern::fleet
