#include "policy/fill.hpp"

#include <utility>

namespace cistern::policy {
namespace {

// Most replies are small, and need not touch the shared budget.
constexpr std::size_t unreserved_size = std::size_t{16} << 10U;
constexpr std::size_t usual_size = 512;

}  // namespace

using cache::Flight;
using sql::Reason;

Fill::Fill(cache::Store& store, cache::Permit permit, std::vector<invalidation::Tag> definitions, sql::ReadTags tags,
           bool cache_empty, std::optional<cache::Store::Pin> pin)
    : store_(store),
      permit_(std::move(permit)),
      definitions_(std::move(definitions)),
      tags_(std::move(tags)),
      cache_empty_(cache_empty),
      pin_(pin) {
  reply_.reserve(usual_size);
}

void Fill::share(std::unique_ptr<FillLock> fill_lock, Position known) {
  fill_lock_ = std::move(fill_lock);
  known_ = known;
}

void Fill::append(std::string_view bytes) {
  if (!running()) return;
  const std::size_t size = reply_.size() + bytes.size();
  if (size + permit_.flight().key().size() > store_.max_entry()) return refuse(Reason::result_too_large);
  if (size > unreserved_size + reserved_) {
    const std::size_t more = bytes.size() + unreserved_size;
    if (!store_.reserve_for_fill(more)) return refuse(Reason::result_too_large);
    reserved_ += more;
  }
  reply_.append(bytes);
}

void Fill::refuse(Reason reason) {
  if (!running()) return;
  refusal_ = reason;
  permit_.finish(reason == Reason::result_is_error ? Flight::Outcome::failed : Flight::Outcome::unshareable);
  if (fill_lock_ && reason != Reason::result_is_error) fill_lock_->settle(nullptr, known_);
  fill_lock_.reset();
  std::string().swap(reply_);
  store_.release_for_fill(std::exchange(reserved_, 0));
}

Reason Fill::finish(bool succeeded) {
  if (!succeeded) refuse(Reason::result_is_error);
  if (!running()) return refusal_;
  const bool found_all = tags_.all_found == facts_.rows;
  if (found_all) {
    facts_.leaves_rows = false;
  } else {
    tags_.tags.insert(tags_.tags.end(), tags_.unless_all_found.begin(), tags_.unless_all_found.end());
  }
  // A write that overlapped the fill has a later stamp than the entry, so no reader will accept it.
  const Flight& flight = permit_.flight();
  const auto entry =
      cache::Entry::make(flight.key(), reply_, facts_, flight.snapshot_time(), {definitions_, tags_.tags});
  const bool keep = facts_.rows > 0 || cache_empty_;
  if (keep) store_.insert(entry, pin_);
  if (fill_lock_) fill_lock_->settle(keep ? entry : nullptr, known_);
  permit_.finish(Flight::Outcome::answered, entry);
  return keep ? Reason::none : Reason::result_empty;
}

}  // namespace cistern::policy
