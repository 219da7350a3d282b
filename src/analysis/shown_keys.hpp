// The keys that a stored reply shows.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "analysis/row_keys.hpp"
#include "protocol/result_rows.hpp"

namespace cistern::analysis {

class ShownKeys {
 public:
  // With no `format`, nothing is known.
  ShownKeys(const RowKeys& keys, std::string_view reply, const protocol::ResultFormat* format)
      : keys_(keys), reply_(reply), format_(format) {}

  // Absent if a value cannot be read, or there are too many.
  [[nodiscard]] std::optional<invalidation::ListedColumn> list(const ShownKey& key) const;
  // Whether that column is NULL only in rows whose key is.
  [[nodiscard]] bool is_null_only_with(std::size_t position, const ShownKey& key) const;

 private:
  using Row = std::span<const protocol::Parameter>;

  bool holds_for_each_row(const std::function<bool(Row)>& test) const;

  const RowKeys& keys_;
  std::string_view reply_;
  const protocol::ResultFormat* format_;
};

}  // namespace cistern::analysis
