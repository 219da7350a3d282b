#include "session/outbox.hpp"

namespace cistern::session {
namespace {

// Below this, a copy costs less than the extra write.
constexpr std::size_t min_borrowed = std::size_t{128} << 10U;

}  // namespace

void Outbox::consume(std::size_t size) {
  if (lender_ && sent_ == borrowed_at_) {
    borrowed_.remove_prefix(size);
    if (!borrowed_.empty()) return;
    lender_.reset();
  } else {
    sent_ += size;
  }
  if (lender_ || sent_ < bytes_.size() - sent_) return;
  bytes_.erase(0, sent_);
  sent_ = 0;
}

void Outbox::append(const cache::Entry& entry, std::string_view part) {
  if (part.size() < min_borrowed || lender_) return append(part);
  lender_ = &entry;
  borrowed_ = part;
  borrowed_at_ = bytes_.size();
}

}  // namespace cistern::session
