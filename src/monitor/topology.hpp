// Which of a backend's hosts is writable, and how far behind the others are. Thread-safe.
//
// Lag needs no clock of the servers'. The primary's log position is noted with the time at which it was asked for, and
// a replica that has reached that position has every write from before that time.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "catalog/socket_wait.hpp"
#include "config/settings.hpp"

namespace cistern::monitor {

struct HostStatus {
  bool writable = false;
  std::uint64_t position = 0;  // In the log of its source, or in its own if it is writable. Zero if unknown.
  std::uint64_t source = 0;    // Names that log.
};

class Topology {
 public:
  struct Host {
    bool asked = false;
    std::optional<HostStatus> status;  // Absent while it does not answer.
    catalog::Clock::time_point as_of;
    std::string error;
  };
  // Calls its argument, which makes another host the primary.
  using Switch = std::function<void(const std::function<void()>&)>;

  // With several hosts, this waits a moment for a writable one. With one, it does nothing.
  Topology(const config::Backend& backend, std::chrono::milliseconds max_lag, Switch on_switch);

  // One that is within the limit, and has every write from before `since`.
  [[nodiscard]] std::optional<std::size_t> pick_replica(catalog::Clock::time_point since, std::uint64_t turn) const;
  // No switch follows this.
  void stop() { threads_.clear(); }
  // Until it next answers.
  void mark_down(std::size_t host);
  [[nodiscard]] std::vector<Host> hosts() const;

 private:
  struct Sample {
    catalog::Clock::time_point asked;
    HostStatus status;
  };

  void watch(std::size_t host, const std::stop_token& stop);
  std::optional<std::size_t> record(std::size_t host, catalog::Clock::time_point asked,
                                    std::optional<HostStatus> status, std::string error);

  const config::Backend& backend_;
  std::chrono::milliseconds max_lag_;
  Switch on_switch_;
  catalog::Clock::time_point started_ = catalog::Clock::now();

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Host> hosts_;
  std::deque<Sample> samples_;
  bool switching_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace cistern::monitor
