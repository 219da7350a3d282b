#pragma once

#include <boost/container/flat_map.hpp>
#include <boost/container/flat_set.hpp>
#include <optional>
#include <span>
#include <vector>

#include "invalidation/schema_change.hpp"
#include "invalidation/versions.hpp"

namespace cistern::invalidation {

// What a statement or a transaction marks when it commits.
struct WriteSet {
  using Tags = boost::container::flat_set<Tag, std::less<>, std::vector<Tag>>;
  enum class Grain : std::uint8_t { rows, tables };

  static constexpr std::size_t max_row_tags = 4096;
  static constexpr std::size_t max_changed_names = 1024;

  [[nodiscard]] bool empty() const { return tables.empty() && !change; }
  [[nodiscard]] std::span<const Tag> marks() const {
    return grain == Grain::rows ? rows.sequence() : tables.sequence();
  }
  [[nodiscard]] Writer writer_of(Tag tag) const {
    const auto found = later_writers.find(tag);
    return found == later_writers.end() ? first_writer : found->second;
  }
  void merge(const WriteSet& other);
  // For a write whose reach is not known after all.
  void widen_to_all_rows();

  Tags rows;
  Tags tables;  // Covers `rows`, and replaces them once there are too many.
  Grain grain = Grain::rows;
  Tags definitions;  // If one changes after `planned`, the writes may reach further than these tags.
  Stamp planned{UINT64_MAX};
  Tags premises;  // If one changes after `learnt`, only `tables` covers the writes.
  Stamp learnt{UINT64_MAX};
  std::optional<SchemaChange> change;
  Tags redefines;
  Writer first_writer = Writer::unknown;
  boost::container::flat_map<Tag, Writer> later_writers;  // Of the tags that other statements added.
};

}  // namespace cistern::invalidation
