// From a plan and one execution's values to tags.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/plan.hpp"
#include "invalidation/row_change.hpp"
#include "protocol/result_rows.hpp"

namespace cistern::analysis {

// The tags of one read, without the plan's definitions and `all_rows`. Its result may allow finer ones.
class ReadTags {
 public:
  // For a plan whose `bypass` is `none` or `volatile_value`.
  void assign(const Plan& plan, const Values& values);
  // What `row_count_query` found, just before the read.
  void set_count(std::uint64_t rows) { counted_ = rows; }
  [[nodiscard]] std::optional<std::uint64_t> count() const { return counted_; }

  // From a value, such as 'now'. The tags are valid all the same.
  [[nodiscard]] Reason bypass() const { return bypass_; }
  // Those that it depends on whatever its result is.
  [[nodiscard]] const std::vector<invalidation::Tag>& least() const { return least_; }
  // Enough for any result.
  [[nodiscard]] const std::vector<invalidation::Tag>& sufficient() const { return sufficient_; }
  // Whether it could not have more rows than these.
  [[nodiscard]] bool is_whole_lookup(std::uint64_t rows) const;
  // Enough for this result. `format` is null if the reply is not at hand.
  [[nodiscard]] std::vector<invalidation::Tag> for_result(std::uint64_t rows, std::string_view reply,
                                                          const protocol::ResultFormat* format) const;

 private:
  using Pin = std::vector<invalidation::ListedColumn>;

  Reason bypass_ = Reason::none;
  std::shared_ptr<const RowKeys> keys_;
  std::vector<Pin> pins_;                    // For each of the plan's table reads.
  std::optional<std::uint64_t> most_found_;  // By its unique look-up.
  std::optional<std::uint64_t> counted_;
  std::vector<invalidation::Tag> least_;
  std::vector<invalidation::Tag> sufficient_;
};

// Each table that a read is pinned to rows of, with the key, as `schema.name(column)`.
std::vector<std::string> row_key_names(const Plan& plan);

// Appends the tags that this execution marks: as `table_writes`, but by row and column where that can be proved.
// `old_values` are what `read_old_values` gave for it, if anything.
void write_tags(const Plan& plan, const Values& values, std::span<const invalidation::ListedColumn> old_values,
                std::vector<invalidation::Tag>& out);

}  // namespace cistern::analysis
