#include <map>
#include <set>
#include <utility>

#include "refresh/queue.hpp"

namespace cistern::refresh {
namespace {

using std::chrono::milliseconds;

class MemoryQueue final : public Queue {
 public:
  explicit MemoryQueue(std::function<Clock::time_point()> now) : now_(std::move(now)) {}

  std::size_t put(std::span<const Job> jobs) override {
    std::size_t refused = 0;
    for (const Job& job : jobs) {
      const Clock::time_point due = now_() + job.delay;
      if (const auto found = records_.find(job.id); found != records_.end()) {
        Record& record = found->second;
        if (record.leased) record.again = std::min(record.again.value_or(due), due);
        if (!record.leased && record.failures == 0 && due < record.due) schedule(found, due);
      } else if (records_.size() < max_jobs && bytes_ + job.payload.size() <= max_job_bytes) {
        bytes_ += job.payload.size();
        schedule(records_.emplace(job.id, Record{job.payload}).first, due);
      } else {
        ++refused;
      }
    }
    return refused;
  }

  Claimed claim(std::size_t most) override {
    const Clock::time_point now = now_();
    Claimed claimed;
    while (claimed.jobs.size() < most && !order_.empty() && order_.begin()->first <= now) {
      const auto found = records_.find(order_.begin()->second);
      Record& record = found->second;
      claimed.jobs.push_back(
          {found->first, record.payload, std::chrono::floor<milliseconds>(now - record.due), record.failures});
      record.leased = true;
      schedule(found, now + lease);
    }
    if (!order_.empty()) claimed.next = std::chrono::ceil<milliseconds>(order_.begin()->first - now);
    return claimed;
  }

  void extend(std::span<const std::string> ids) override {
    for (const std::string& id : ids) {
      if (const auto found = records_.find(id); found != records_.end() && found->second.leased)
        schedule(found, now_() + lease);
    }
  }

  void settle(const Job& job, Verdict verdict) override {
    const auto found = records_.find(job.id);
    if (found == records_.end()) return;
    Record& record = found->second;
    const std::optional<Clock::time_point> again = std::exchange(record.again, {});
    record.leased = false;
    record.failures = verdict == Verdict::retry ? job.failures : 0;
    if (verdict == Verdict::retry) return schedule(found, now_() + job.delay);
    dead_.erase(job.id);
    if (verdict == Verdict::dead && dead_.size() < max_dead_letters) dead_.emplace(job.id, job);
    if (verdict == Verdict::done && again) return schedule(found, *again);
    bytes_ -= record.payload.size();
    order_.erase({record.due, found->first});
    records_.erase(found);
  }

  std::size_t size() override { return records_.size(); }

  std::vector<Job> dead_letters() override {
    std::vector<Job> jobs;
    jobs.reserve(dead_.size());
    for (const auto& [id, job] : dead_) jobs.push_back(job);
    return jobs;
  }

  void clear_dead_letters() override { dead_.clear(); }

 private:
  struct Record {
    std::string payload;
    Clock::time_point due;  // Or the end of its lease.
    std::optional<Clock::time_point> again;
    unsigned failures = 0;
    bool leased = false;
  };
  using Records = std::map<std::string, Record, std::less<>>;

  void schedule(Records::iterator place, Clock::time_point due) {
    order_.erase({std::exchange(place->second.due, due), place->first});
    order_.emplace(due, place->first);
  }

  std::function<Clock::time_point()> now_;
  Records records_;
  std::size_t bytes_ = 0;
  std::set<std::pair<Clock::time_point, std::string_view>> order_;
  std::map<std::string, Job> dead_;
};

}  // namespace

std::unique_ptr<Queue> make_memory_queue(std::function<Clock::time_point()> now) {
  return std::make_unique<MemoryQueue>(std::move(now));
}

}  // namespace cistern::refresh
