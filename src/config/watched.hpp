#pragma once

#include <spdlog/spdlog.h>

#include <functional>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "config/files.hpp"
#include "rules/mistake.hpp"

namespace cistern::config {

// A value that is made from files, and made again when they change.
template <typename Value>
class Watched {
 public:
  using Load = std::function<std::shared_ptr<const Value>()>;
  // The files that a value names, and was made from too.
  using NamedFiles = std::function<std::vector<std::filesystem::path>(const Value&)>;

  // `load` throws `rules::Mistake`, which only the first load passes on.
  Watched(std::string what, std::vector<std::filesystem::path> files, Load load, NamedFiles named_files = {})
      : what_(std::move(what)),
        files_(std::move(files)),
        load_(std::move(load)),
        named_files_(std::move(named_files)),
        read_(files_version(files_)),
        current_(load_()) {
    read_ += named_version();
  }

  // From any thread.
  [[nodiscard]] std::shared_ptr<const Value> current() const {
    const std::scoped_lock lock(mutex_);
    return current_;
  }

  // Call a few times a second, from one thread. It waits for the files to stand still.
  void poll(bool at_once) {
    const std::string now = files_version(files_) + named_version();
    const bool still = std::exchange(polled_, now) == now;
    if (files_.empty() || (!at_once && (!still || now == read_))) return;
    read_ = now;
    try {
      std::shared_ptr<const Value> fresh = load_();
      const std::scoped_lock lock(mutex_);
      current_.swap(fresh);
      spdlog::info("reloaded the {}", what_);
    } catch (const rules::Mistake& mistake) {
      spdlog::error("the old {} stay in force: {}", what_, mistake.what());
    }
  }

 private:
  [[nodiscard]] std::string named_version() const {
    return named_files_ ? files_version(named_files_(*current())) : std::string();
  }

  std::string what_;
  std::vector<std::filesystem::path> files_;
  Load load_;
  NamedFiles named_files_;
  std::string read_;
  std::string polled_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Value> current_;
};

}  // namespace cistern::config
