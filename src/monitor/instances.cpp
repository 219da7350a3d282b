#include "monitor/instances.hpp"

#include <algorithm>

#include "catalog/names.hpp"
#include "protocol/hash.hpp"

namespace cistern::monitor {
namespace {

// These sentences are a stored format: instances of other releases read them.
Fact fact_of(const std::string& sentence) { return static_cast<Fact>(protocol::hash(sentence) | 1U); }
Fact is_named(const std::string& name) { return fact_of("is named " + name); }
Fact is_in_fleet(std::uint64_t epoch) { return fact_of("is in the fleet " + std::to_string(epoch)); }
Fact uses_database(const std::string& name) { return fact_of("uses the database " + catalog::folded(name)); }
Fact uses_every_database() { return fact_of("uses every database"); }

}  // namespace

std::vector<Fact> Instance::facts() const {
  std::vector<Fact> all{is_named(name)};
  if (fleet_epoch != 0) all.push_back(is_in_fleet(fleet_epoch));
  // Each fact takes a place in the server's table of locks.
  constexpr std::size_t most_named = 64;
  if (!databases || databases->size() > most_named) {
    all.push_back(uses_every_database());
    return all;
  }
  for (const std::string& database : *databases) all.push_back(uses_database(database));
  return all;
}

Facts Instance::questions() const {
  const std::vector<Fact> own = facts();
  Facts asked(own.begin(), own.end());
  asked.insert(uses_every_database());
  for (const std::string& other : sought) asked.insert(is_named(other));
  return asked;
}

bool is_among(const std::string& name, const std::vector<Facts>& others) {
  return std::ranges::any_of(others, [fact = is_named(name)](const Facts& other) { return other.contains(fact); });
}

bool Instance::has_unheard_writer(const Databases& wanted, const std::vector<Facts>& others) const {
  return std::ranges::any_of(others, [&](const Facts& other) {
    if (other.contains(is_named(name)) || (fleet_epoch != 0 && other.contains(is_in_fleet(fleet_epoch)))) return false;
    return !wanted || other.contains(uses_every_database()) ||
           std::ranges::any_of(*wanted, [&](const std::string& each) { return other.contains(uses_database(each)); });
  });
}

}  // namespace cistern::monitor
