// Cistern's own queries on a server connection: probes, resets, and reading or restoring a session's state. Whoever
// has the connection sends them in order and collects their replies, which no client sees.
#pragma once

#include <algorithm>
#include <boost/container/devector.hpp>
#include <cassert>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "stats/counts.hpp"

namespace cistern::pool {

struct InternalResult {
  bool succeeded = false;
  std::vector<std::string> row;  // The last, with `Keep::row`.
  std::string error;             // The payload of an error packet, or the body of an ErrorResponse.
  std::string notice;            // PostgreSQL: the message of the last one.
  // The rest is MySQL's.
  std::vector<std::string> columns;  // Their definitions, with `Keep::row`.
  std::string reply;                 // The packets as they came, with `Keep::reply`.
  std::uint64_t rows = 0;
  std::uint32_t statement_id = 0;
  std::uint16_t status = 0;
};

struct InternalQuery {
  enum class Kind : std::uint8_t {
    statement,
    script,  // PostgreSQL: several statements, as one Query.
    // MySQL's commands.
    prepare,
    use_database,
    ping,
    reset_connection,
    packet,  // One that is framed already.
  };
  enum class Keep : std::uint8_t { nothing, row, reply };
  using Done = std::function<void(InternalResult&)>;

  static InternalQuery asking(std::string sql, Done done) {
    return {Kind::statement, std::move(sql), Keep::row, std::move(done)};
  }

  Kind kind = Kind::statement;
  std::string text;
  Keep keep = Keep::nothing;
  Done done;                      // May be empty. It is also called after a failure.
  std::function<bool()> only_if;  // If given, it is asked when the query's turn has come.
};

class InternalQueries {
 public:
  explicit InternalQueries(stats::AddedStatements& counts) : counts_(counts) {}

  void push(InternalQuery query) { queries_.push_back(std::move(query)); }

  // Null if there is none. It then counts as sent.
  const InternalQuery* next_to_send() {
    while (sent_ < queries_.size()) {
      const auto next = queries_.begin() + static_cast<std::ptrdiff_t>(sent_);
      if (!next->only_if || next->only_if()) {
        count(*next);
        return &queries_[sent_++];
      }
      queries_.erase(next);
    }
    return nullptr;
  }

  // The rest concern the oldest one that was sent and is unanswered.
  [[nodiscard]] bool has_unanswered() const { return sent_ > 0; }
  [[nodiscard]] InternalQuery::Keep keeps() const {
    return has_unanswered() ? queries_.front().keep : InternalQuery::Keep::nothing;
  }
  InternalResult& result() { return result_; }
  void finish(bool succeeded) {
    assert(has_unanswered());
    const InternalQuery::Done done = std::move(queries_.front().done);
    queries_.pop_front();
    --sent_;
    if (queries_.empty()) queries_.shrink_to_fit();
    InternalResult result = std::exchange(result_, {});
    result.succeeded = succeeded;
    if (done) done(result);
  }

 private:
  // A script's statements each end with a semicolon, and hold no other.
  void count(const InternalQuery& query) {
    // The client has asked for that, and was answered locally or on another connection.
    if (query.kind == InternalQuery::Kind::prepare) return void(++counts_.sent_later);
    const bool is_script = query.kind == InternalQuery::Kind::script;
    counts_.own += is_script ? std::max<std::ptrdiff_t>(1, std::ranges::count(query.text, ';')) : 1;
  }

  stats::AddedStatements& counts_;
  boost::container::devector<InternalQuery> queries_;
  std::size_t sent_ = 0;
  InternalResult result_;
};

}  // namespace cistern::pool
