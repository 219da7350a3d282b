#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/row_tags.hpp"
#include "cache/flights.hpp"
#include "policy/backend.hpp"
#include "policy/comparison.hpp"
#include "policy/reply_copy.hpp"

namespace cistern::policy {

// Collects a read's reply, to compare it with the key's old entry and to store it.
class Fill final : public ReplyCopy {
 public:
  // How the reply becomes an entry, and reaches those who wait.
  struct Storage {
    cache::Permit permit;
    std::vector<invalidation::Tag> definitions;
    analysis::ReadTags tags;
    bool cache_empty = true;
    std::optional<cache::Store::Pin> pin;
  };

  // Without `storage` it only compares. `now` is the thread's clock.
  Fill(Backend& backend, const cache::Instant& now, Comparison comparison, std::optional<Storage> storage);

  // The fleet gets the reply too. The query is sent after this call.
  void share(std::unique_ptr<FillLock> fill_lock, Position known);
  void append(std::string_view bytes) override;
  // Frees the waiters at once. After an error one of them leads; otherwise each asks for itself.
  void refuse(analysis::Reason reason) override;
  // Returns why the reply was not stored, or `none`.
  analysis::Reason finish(bool succeeded);
  [[nodiscard]] bool has_waiters() const { return storage_ && storage_->permit.flight().was_joined(); }
  [[nodiscard]] bool was_counted_in_vain() const {
    return storage_ && storage_->tags.count() && storage_->tags.count() != facts_.rows;
  }

 private:
  void store(Storage& storage, bool keep);
  void free_reply();

  Backend& backend_;
  const cache::Instant& now_;
  Comparison comparison_;
  std::optional<Storage> storage_;
  cache::Store::Reservation memory_{backend_.store};
  std::unique_ptr<FillLock> fill_lock_;
  Position known_;
};

}  // namespace cistern::policy
