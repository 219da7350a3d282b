#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/row_tags.hpp"
#include "cache/flights.hpp"
#include "policy/backend.hpp"
#include "policy/reply_copy.hpp"

namespace cistern::policy {

// Stores a read's reply, and hands it to those who wait.
class Fill final : public ReplyCopy {
 public:
  Fill(Backend& backend, cache::Permit permit, std::vector<invalidation::Tag> definitions, analysis::ReadTags tags,
       protocol::ResultFormat format, bool cache_empty, std::optional<cache::Store::Pin> pin);

  // The fleet gets the reply too. The query is sent after this call.
  void share(std::unique_ptr<FillLock> fill_lock, Position known);
  void append(std::string_view bytes) override;
  // Frees the waiters at once. After an error one of them leads; otherwise each asks for itself.
  void refuse(analysis::Reason reason) override;
  // Returns why the reply was not stored, or `none`.
  analysis::Reason finish(bool succeeded);
  [[nodiscard]] bool has_waiters() const { return permit_.flight().was_joined(); }
  [[nodiscard]] bool was_counted_in_vain() const { return tags_.count() && tags_.count() != facts_.rows; }

 private:
  Backend& backend_;
  cache::Permit permit_;
  std::vector<invalidation::Tag> definitions_;
  analysis::ReadTags tags_;
  protocol::ResultFormat format_;
  bool cache_empty_;
  std::optional<cache::Store::Pin> pin_;
  cache::Store::Reservation memory_{backend_.store};
  std::unique_ptr<FillLock> fill_lock_;
  Position known_;
};

}  // namespace cistern::policy
