#include "policy/deferred.hpp"

#include <algorithm>

namespace cistern::policy {

// A pool that sets autocommit off and on again for each request so never reaches the server.
void DeferredStatements::add_setting(Deferred setting, const SessionPosition& after) {
  const auto is_setting = [](const Deferred& each) { return each.kind == Deferred::Kind::setting; };
  queue_.push_back(std::move(setting));
  for (auto first = queue_.end(); first != queue_.begin();) {
    --first;
    if (!is_setting(*first) && first->kind != Deferred::Kind::assignment) return;
    if (is_setting(*first) && first->before.is_same(after)) {
      queue_.erase(std::remove_if(first, queue_.end(), is_setting), queue_.end());
      return;
    }
  }
}

// No deferred statement reads a placeholder.
void DeferredStatements::add_assignment(Deferred assignment) {
  std::erase_if(queue_, [&](const Deferred& each) {
    return each.kind == Deferred::Kind::assignment && each.replaces == assignment.replaces;
  });
  queue_.push_back(std::move(assignment));
}

void DeferredStatements::begin(Deferred statement) {
  if (begin_) {
    queue_[*begin_].messages = std::move(statement.messages);
    return;
  }
  begin_ = queue_.size();
  queue_.push_back(std::move(statement));
}

void DeferredStatements::end(Deferred statement, bool commits, Engine engine) {
  if (!begin_) return;
  const auto first = queue_.begin() + static_cast<std::ptrdiff_t>(*std::exchange(begin_, std::nullopt));
  const auto outlives = [commits](const Deferred& each) {
    return each.kind == Deferred::Kind::lasting || (commits && each.kind == Deferred::Kind::committable);
  };
  if (engine == Engine::mysql) {
    // Its settings are no part of a transaction.
    queue_.erase(first);
  } else if (std::any_of(first, queue_.end(), outlives)) {
    queue_.push_back(std::move(statement));
  } else {
    queue_.erase(first, queue_.end());
  }
}

}  // namespace cistern::policy
