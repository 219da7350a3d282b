// The statements that were running on the server at one moment, and whose answers no session of this instance will see.
// It holds what they can reach, and has no thread and no clock of its own.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "catalog/loader.hpp"
#include "catalog/socket_wait.hpp"
#include "invalidation/versions.hpp"

namespace cistern::monitor {

// The tags that a statement may mark. Absent if its text does not show them.
using WrittenTags = std::optional<std::vector<invalidation::Tag>>;
WrittenTags tags_written_by(const catalog::ServerSession& session, Engine engine, const catalog::Schema* schema);

class RunningWrites {
 public:
  using Analyse = std::function<WrittenTags(const catalog::ServerSession&)>;
  // Records writes that have happened unseen.
  using Mark = std::function<void(const std::vector<invalidation::Tag>&)>;

  // Only the tags of `hold` are in doubt, and `all_rows` stands for any. The next list says which statements count.
  RunningWrites(invalidation::Versions& versions, invalidation::Hold hold, catalog::Clock::duration call_grace);

  void update(const std::vector<catalog::ServerSession>& sessions, catalog::Clock::time_point now,
              const Analyse& analyse, const Mark& mark);
  [[nodiscard]] bool have_ended() const { return statements_ && statements_->empty(); }
  [[nodiscard]] bool stop_a_database() const { return stop_a_database_; }

 private:
  [[nodiscard]] std::vector<invalidation::Tag> in_doubt(const catalog::ServerSession& statement,
                                                        const WrittenTags& written) const;
  void follow(const std::vector<catalog::ServerSession>& sessions, const Mark& mark);

  invalidation::Versions* versions_;
  WrittenTags scope_;
  invalidation::Hold hold_;
  catalog::Clock::duration call_grace_;
  catalog::Clock::time_point first_list_;
  std::optional<std::vector<catalog::ServerSession>> statements_;
  std::map<std::uint64_t, unsigned> further_transactions_;  // By session.
  bool stop_a_database_ = false;
};

}  // namespace cistern::monitor
