// Delayed jobs, ordered by when they are due. One thread uses a queue at a time, and its calls may wait for Redis.
//
// A claim is a lease. A job whose lease lapses is due again, and only the holder of the lease can settle it.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fleet/hub.hpp"

namespace cistern::refresh {

using Clock = std::chrono::steady_clock;

inline constexpr std::size_t max_jobs = 200'000;
inline constexpr std::size_t max_job_bytes = std::size_t{128} << 20U;
inline constexpr std::size_t max_dead_letters = 1000;
inline constexpr std::chrono::milliseconds lease{3000};

struct Job {
  std::string id;
  std::string payload;
  std::chrono::milliseconds delay{};  // When it is put: from now. When it is claimed: how late that was.
  unsigned failures = 0;
  std::string error;  // Of a dead letter.
};

class Queue {
 public:
  struct Claimed {
    std::vector<Job> jobs;
    std::optional<std::chrono::milliseconds> next;  // Until the first of the rest is due.
  };
  enum class Verdict : std::uint8_t { done, retry, dead };

  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  // Of two jobs with one id, the earlier time stays. One that is running is due again afterwards. Returns how many had
  // no room.
  virtual std::size_t put(std::span<const Job> jobs) = 0;
  virtual Claimed claim(std::size_t most) = 0;
  virtual void extend(std::span<const std::string> ids) = 0;
  // For `retry`, the job's `delay` and `failures` are kept, and for `dead` its `error`.
  virtual void settle(const Job& job, Verdict verdict) = 0;

  virtual std::size_t size() = 0;
  virtual std::vector<Job> dead_letters() = 0;
  virtual void clear_dead_letters() = 0;
};

std::unique_ptr<Queue> make_memory_queue(std::function<Clock::time_point()> now = Clock::now);
std::unique_ptr<Queue> make_redis_queue(fleet::Hub& hub);

}  // namespace cistern::refresh
