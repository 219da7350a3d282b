#pragma once

#include <bitset>
#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>
#include <string>

#include "policy/statement.hpp"

namespace cistern::policy {

// The texts that one thread has been sent repeatedly. Each keeps its scan and its last plan, as a prepared statement
// does, so a repeat costs one hash of the text.
class RecentStatements {
 public:
  static constexpr std::size_t max_bytes = std::size_t{2} << 20U;
  static constexpr std::size_t max_text_size = std::size_t{16} << 10U;

  // A statement is read again after each wait, which does not make it a repeated one.
  enum class Reading : std::uint8_t { first, again };

  // Has `text`, `syntax` and `scan` filled in. It is valid until the next call.
  Statement& scanned(std::string_view text, const sql::Syntax& syntax, Reading reading = Reading::first);
  // For a statement whose text cannot be read. It is valid for as long.
  Statement& unread(analysis::Reason reason) { return scratch_ = {.unread = reason}; }

  [[nodiscard]] bool is_kept(const Statement& statement) const { return &statement != &scratch_; }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  struct Kept {
    std::string text;
    Statement statement;
  };

  Statement& scan_anew(std::string_view text, const sql::Syntax& syntax);
  bool was_seen(std::uint64_t hashed);
  void keep_scratch(std::uint64_t hashed);

  boost::unordered_flat_map<std::uint64_t, std::unique_ptr<Kept>> kept_;
  std::size_t bytes_ = 0;
  std::size_t refused_ = 0;    // For lack of room, since `kept_` was last emptied.
  std::bitset<131'072> seen_;  // A Bloom filter, which keeps out the texts that come only once.
  std::size_t seen_count_ = 0;
  Statement scratch_;
};

}  // namespace cistern::policy
