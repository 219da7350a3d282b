#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cache/flights.hpp"
#include "policy/fleet.hpp"
#include "sql/plan.hpp"

namespace cistern::policy {

// Keeps a copy of a reply as it streams to the client, then stores it and hands it to those who wait.
class Fill {
 public:
  Fill(cache::Store& store, cache::Permit permit, std::vector<invalidation::Tag> definitions, sql::ReadTags tags,
       bool cache_empty, std::optional<cache::Store::Pin> pin);
  Fill(const Fill&) = delete;
  Fill& operator=(const Fill&) = delete;
  ~Fill() { store_.release_for_fill(reserved_); }

  [[nodiscard]] bool running() const { return refusal_ == sql::Reason::none; }
  [[nodiscard]] std::size_t size() const { return reply_.size(); }
  cache::ReplyFacts& facts() { return facts_; }

  // The fleet gets the reply too. The query is sent after this call.
  void share(std::unique_ptr<FillLock> fill_lock, Position known);
  void append(std::string_view bytes);
  // Frees the waiters at once. After an error one of them leads; otherwise each asks for itself.
  void refuse(sql::Reason reason);
  // Returns why the reply was not stored, or `none`.
  sql::Reason finish(bool succeeded);

 private:
  cache::Store& store_;
  cache::Permit permit_;
  std::vector<invalidation::Tag> definitions_;
  sql::ReadTags tags_;
  bool cache_empty_;
  std::optional<cache::Store::Pin> pin_;
  sql::Reason refusal_ = sql::Reason::none;
  cache::ReplyFacts facts_;
  std::string reply_;
  std::size_t reserved_ = 0;
  std::unique_ptr<FillLock> fill_lock_;
  Position known_;
};

}  // namespace cistern::policy
