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
  Ledger(std::string member, cache::Versions& versions, catalog::Source& catalog);

  // The records up to `start` will never be seen. With `doubt`, this instance may have relied on them.
  void restart(session::Position start, bool doubt);
  // The next record.
  void apply(const Record& record);
  // One of this member's own has been given this index, and may be applied only later.
  void note(const session::Notice& notice, std::uint64_t index);

  [[nodiscard]] session::Position position() const { return position_; }
  [[nodiscard]] bool unchanged_since(std::span<const cache::Tag> tags, session::Position known) const;

 private:
  struct Intent {
    std::vector<cache::Tag> rests_on;
    cache::Hold hold;
  };

  [[nodiscard]] std::uint64_t& last(cache::Tag tag) const { return last_.get()[static_cast<std::uint32_t>(tag)]; }
  void commit(const Record& record);
  bool crosses_a_redefinition(const session::Notice& notice);

  std::string member_;
  cache::Versions& versions_;
  catalog::Source& catalog_;
  session::Position position_;
  std::uint64_t floor_ = 0;  // An entry from before this is of no use.
  // From calloc, so that slots cost no memory until they are written.
  std::unique_ptr<std::uint64_t, decltype(&std::free)> last_{nullptr, std::free};
  boost::unordered_flat_map<cache::Tag, std::uint64_t> last_rested_on_;
  std::map<std::pair<std::string, std::uint64_t>, Intent> intents_;
};

}  // namespace cistern::fleet
