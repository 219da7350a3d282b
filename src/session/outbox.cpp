#include "session/outbox.hpp"

namespace cistern::session {

void Outbox::consume(std::size_t size) {
  if (entry_ && sent_ == shared_at_) {
    shared_.remove_prefix(size);
    if (!shared_.empty()) return;
    entry_.reset();
  } else {
    sent_ += size;
  }
  if (entry_ || sent_ < bytes_.size() - sent_) return;
  bytes_.erase(0, sent_);
  sent_ = 0;
  if (bytes_.capacity() > 8 * high_water && bytes_.size() < high_water) bytes_.shrink_to_fit();
}

void Outbox::append(const cache::Entry& entry, std::string_view part) {
  if (part.size() < cache::large_reply || entry_) return append(part);
  entry_ = &entry;
  shared_ = part;
  shared_at_ = bytes_.size();
}

}  // namespace cistern::session
