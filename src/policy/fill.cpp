#include "policy/fill.hpp"

#include <utility>

namespace cistern::policy {
namespace {

// Most replies are small, and need not touch the shared budget.
constexpr std::size_t unreserved_size = std::size_t{16} << 10U;
constexpr std::size_t usual_size = 512;

}  // namespace

using analysis::Reason;
using cache::Flight;

Fill::Fill(Backend& backend, const cache::Instant& now, Comparison comparison, std::optional<Storage> storage)
    : backend_(backend), now_(now), comparison_(std::move(comparison)), storage_(std::move(storage)) {
  reply_.reserve(usual_size);
}

void Fill::share(std::unique_ptr<FillLock> fill_lock, Position known) {
  fill_lock_ = std::move(fill_lock);
  known_ = known;
}

void Fill::append(std::string_view bytes) {
  if (!running()) return;
  const std::size_t size = reply_.size() + bytes.size();
  const std::size_t key_size = storage_ ? storage_->permit.flight().key().size() : 0;
  if (size + key_size > backend_.store.max_entry()) return refuse(Reason::result_too_large);
  if (!memory_.grow_to(size / unreserved_size * unreserved_size)) return refuse(Reason::result_too_large);
  reply_.append(bytes);
}

void Fill::refuse(Reason reason) {
  // Rows that come with a warning cannot be stored, but they can be compared.
  if (!running() || (!storage_ && reason == Reason::result_has_warnings)) return;
  refusal_ = reason;
  comparison_.doubt_entry(backend_);
  if (storage_)
    storage_->permit.finish(reason == Reason::result_is_error ? Flight::Outcome::failed : Flight::Outcome::unshareable);
  if (fill_lock_ && reason != Reason::result_is_error) fill_lock_->settle(nullptr, known_);
  fill_lock_.reset();
  free_reply();
}

Reason Fill::finish(bool succeeded) {
  if (!succeeded) refuse(Reason::result_is_error);
  if (!running()) return refusal_;
  const bool keep = !storage_ || facts_.rows > 0 || storage_->cache_empty;
  if (keep) comparison_.finish(backend_, reply_, facts_, now_);
  if (!storage_) {
    free_reply();
    return Reason::verified;
  }
  store(*storage_, keep);
  return keep ? Reason::none : Reason::result_empty;
}

void Fill::store(Storage& storage, bool keep) {
  if (storage.tags.is_whole_lookup(facts_.rows)) facts_.leaves_rows = false;
  const std::vector<invalidation::Tag> tags = storage.tags.for_result(facts_.rows, reply_, &comparison_.format());
  // A write that overlapped the fill has a later stamp than the entry, so no reader will accept it.
  const Flight& flight = storage.permit.flight();
  const auto entry =
      cache::Entry::make(flight.key(), reply_, facts_, flight.snapshot_time(), {storage.definitions, tags});
  free_reply();
  if (keep) {
    backend_.store.insert(entry, storage.pin);
    backend_.demand.stored(tags, backend_.versions, flight.snapshot_time().time);
  }
  if (fill_lock_) fill_lock_->settle(keep ? entry : nullptr, known_);
  storage.permit.finish(Flight::Outcome::answered, entry);
}

void Fill::free_reply() {
  std::string().swap(reply_);
  memory_.shrink_to(0);
}

}  // namespace cistern::policy
