#include "policy/recent_statements.hpp"

#include "protocol/hash.hpp"

namespace cistern::policy {

Statement& RecentStatements::scanned(std::string_view text, const sql::Syntax& syntax, Reading reading) {
  if (text.size() > max_text_size) return scan_anew(text, syntax);
  const std::uint64_t hashed = protocol::hash(text);
  const auto found = kept_.find(hashed);
  if (found != kept_.end() && found->second->text == text && found->second->statement.syntax == syntax) {
    found->second->statement.text = text;
    return found->second->statement;
  }
  scan_anew(text, syntax);
  if (found != kept_.end()) {
    // Such as one from before its session's syntax was known. Its size stays counted until the next fresh start.
    kept_.erase(found);
  } else if (reading == Reading::first && was_seen(hashed)) {
    keep_scratch(hashed);
  }
  return scratch_;
}

Statement& RecentStatements::scan_anew(std::string_view text, const sql::Syntax& syntax) {
  scratch_.text = text;
  scratch_.syntax = syntax;
  scratch_.planned.reset();
  sql::scan(text, syntax, scratch_.scan);
  return scratch_;
}

bool RecentStatements::was_seen(std::uint64_t hashed) {
  const std::size_t first = hashed % seen_.size();
  const std::size_t second = (hashed >> 32U) % seen_.size();
  if (seen_[first] && seen_[second]) return true;
  // Up to here it is wrong about one new text in seventy.
  if (++seen_count_ > seen_.size() / 16) {
    seen_.reset();
    seen_count_ = 1;
  }
  seen_.set(first).set(second);
  return false;
}

void RecentStatements::keep_scratch(std::uint64_t hashed) {
  constexpr std::size_t allocator_and_index = 128;
  // Starting afresh follows a change of traffic. It is rare, so that more texts than fit do not cause constant copying.
  constexpr std::size_t refusals_for_each_kept = 64;
  const sql::Scan& scan = scratch_.scan;
  const std::size_t cost = sizeof(Kept) + scratch_.text.size() + scan.key.size() + scan.shape.size() +
                           (scan.literals.size() * sizeof(sql::Literal)) + allocator_and_index;
  if (bytes_ + cost > max_bytes) {
    if (++refused_ < kept_.size() * refusals_for_each_kept) return;
    kept_.clear();
    bytes_ = refused_ = 0;
  }
  kept_.emplace(hashed,
                std::make_unique<Kept>(Kept{std::string(scratch_.text), {.syntax = scratch_.syntax, .scan = scan}}));
  bytes_ += cost;
}

}  // namespace cistern::policy
