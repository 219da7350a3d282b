#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace cistern::session {

// Bytes that have arrived and wait for their turn. Taking a few from the front does not move the rest.
class Inbox {
 public:
  [[nodiscard]] std::size_t size() const { return bytes_.size() - taken_; }
  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] std::string_view view() const { return std::string_view(bytes_).substr(taken_); }

  void append(std::string_view bytes) { bytes_.append(bytes); }
  void consume(std::size_t count) {
    taken_ += std::min(count, size());
    if (taken_ < size()) return;
    bytes_.erase(0, taken_);
    taken_ = 0;
  }
  void clear() { consume(size()); }
  void shrink() { bytes_.shrink_to_fit(); }

 private:
  std::string bytes_;
  std::size_t taken_ = 0;
};

}  // namespace cistern::session
