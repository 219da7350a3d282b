#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "cache/entry.hpp"

namespace cistern::session {

// Bytes on their way to a socket.
class Outbox {
 public:
  // Above this, whatever feeds the outbox pauses.
  static constexpr std::size_t high_water = std::size_t{128} << 10U;

  [[nodiscard]] std::size_t size() const { return bytes_.size() - sent_ + shared_.size(); }
  // Of that, what no entry holds.
  [[nodiscard]] std::size_t copied() const { return bytes_.size() - sent_; }
  [[nodiscard]] bool empty() const { return size() == 0; }
  [[nodiscard]] bool full() const { return size() >= high_water || entry_; }

  // The next bytes to write; not always all of them.
  [[nodiscard]] std::string_view front() const {
    if (entry_ && sent_ == shared_at_) return shared_;
    return std::string_view(bytes_).substr(sent_, entry_ ? shared_at_ - sent_ : std::string_view::npos);
  }
  void consume(std::size_t size);

  void append(std::string_view bytes) { bytes_.append(bytes); }
  // Appends part of an entry's reply. A large part is not copied, so slow clients of one result share its memory.
  void append(const cache::Entry& entry, std::string_view part);

  void clear() { *this = {}; }
  // Gives back the memory of an idle outbox.
  void shrink() {
    if (empty()) std::string().swap(bytes_);
  }

 private:
  std::string bytes_;
  std::size_t sent_ = 0;
  cache::EntryPtr entry_;  // Keeps `shared_` alive.
  std::string_view shared_;
  std::size_t shared_at_ = 0;  // Its place among `bytes_`.
};

}  // namespace cistern::session
