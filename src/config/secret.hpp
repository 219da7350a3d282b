#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace cistern::config {

// A user name or a password that can be rotated while Cistern runs. Copies share the value. Thread-safe.
class Secret {
 public:
  Secret() = default;
  explicit Secret(std::string text) { set(std::move(text)); }

  [[nodiscard]] std::string get() const {
    const std::scoped_lock lock(shared_->mutex);
    return shared_->text;
  }
  [[nodiscard]] bool empty() const { return get().empty(); }

  // Returns whether the value changed.
  bool set(std::string text) const {
    const std::scoped_lock lock(shared_->mutex);
    shared_->text.swap(text);
    return shared_->text != text;
  }

  // A server has refused it, so its file is worth reading again.
  void report_refusal() const {
    const std::scoped_lock lock(shared_->mutex);
    shared_->refused = true;
  }
  [[nodiscard]] bool take_refusal() const {
    const std::scoped_lock lock(shared_->mutex);
    return std::exchange(shared_->refused, false);
  }

 private:
  struct Shared {
    std::mutex mutex;
    std::string text;
    bool refused = false;
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace cistern::config
