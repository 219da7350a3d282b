#include "stats/loops.hpp"

#include <algorithm>

namespace cistern::stats {

void LoopWatch::follow(const std::shared_ptr<DigestCounts>& read, std::uint64_t key, std::uint64_t rows) {
  if (!parents_) parents_ = std::make_unique<decltype(parents_)::element_type>();
  auto& parents = *parents_;
  Parent* own = nullptr;
  for (Parent& parent : parents) {
    if (parent.counts == read) {
      own = &parent;
    } else if (parent.rows > 0) {
      count_child(parent, read->digest, key);
    }
  }
  if (rows < least_rows) {
    if (own != nullptr) own->rows = 0;
    return;
  }
  ++read->long_results;
  if (own == nullptr) own = &parents.back();
  *own = {read, rows};
  std::rotate(parents.data(), own, own + 1);
}

void LoopWatch::count_child(Parent& parent, std::uint64_t digest, std::uint64_t key) {
  auto* const child =
      std::ranges::find_if(parent.children, [&](const Child& any) { return any.runs == 0 || any.digest == digest; });
  if (child == parent.children.end() || (child->runs > 0 && child->key == key)) return;
  *child = {digest, key, child->runs + 1};
  const std::uint64_t nearly_all = parent.rows - (parent.rows / 5);
  if (child->runs < nearly_all || child->runs > parent.rows + 1) return;
  Loop* const loop = parent.counts->loop_with(digest);
  if (loop == nullptr) return;
  if (child->runs == nearly_all) {
    *loop = {digest, loop->loops + 1, loop->repeats + nearly_all};
  } else if (child->runs <= parent.rows) {
    ++loop->repeats;
  } else {
    // More runs than rows: the result did not drive them.
    *loop = {digest, loop->loops - 1, loop->repeats - parent.rows};
  }
}

}  // namespace cistern::stats
