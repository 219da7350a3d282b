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

Fill::Fill(Backend& backend, cache::Permit permit, std::vector<invalidation::Tag> definitions, analysis::ReadTags tags,
           protocol::ResultFormat format, bool cache_empty, std::optional<cache::Store::Pin> pin)
    : backend_(backend),
      permit_(std::move(permit)),
      definitions_(std::move(definitions)),
      tags_(std::move(tags)),
      format_(std::move(format)),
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
  if (size + permit_.flight().key().size() > backend_.store.max_entry()) return refuse(Reason::result_too_large);
  if (!memory_.grow_to(size / unreserved_size * unreserved_size)) return refuse(Reason::result_too_large);
  reply_.append(bytes);
}

void Fill::refuse(Reason reason) {
  if (!running()) return;
  refusal_ = reason;
  permit_.finish(reason == Reason::result_is_error ? Flight::Outcome::failed : Flight::Outcome::unshareable);
  if (fill_lock_ && reason != Reason::result_is_error) fill_lock_->settle(nullptr, known_);
  fill_lock_.reset();
  std::string().swap(reply_);
  memory_.shrink_to(0);
}

Reason Fill::finish(bool succeeded) {
  if (!succeeded) refuse(Reason::result_is_error);
  if (!running()) return refusal_;
  if (tags_.is_whole_lookup(facts_.rows)) facts_.leaves_rows = false;
  const std::vector<invalidation::Tag> tags = tags_.for_result(facts_.rows, reply_, &format_);
  // A write that overlapped the fill has a later stamp than the entry, so no reader will accept it.
  const Flight& flight = permit_.flight();
  const auto entry = cache::Entry::make(flight.key(), reply_, facts_, flight.snapshot_time(), {definitions_, tags});
  std::string().swap(reply_);
  memory_.shrink_to(0);
  const bool keep = facts_.rows > 0 || cache_empty_;
  if (keep) {
    backend_.store.insert(entry, pin_);
    backend_.demand.stored(tags, backend_.versions, flight.snapshot_time().time);
  }
  if (fill_lock_) fill_lock_->settle(keep ? entry : nullptr, known_);
  permit_.finish(Flight::Outcome::answered, entry);
  return keep ? Reason::none : Reason::result_empty;
}

}  // namespace cistern::policy
