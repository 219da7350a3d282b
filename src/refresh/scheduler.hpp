// Runs background reads when they are due, a few at a time, from a thread of its own.
#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <set>
#include <thread>

#include "policy/backend.hpp"
#include "pool/logins.hpp"
#include "refresh/payload.hpp"
#include "refresh/queue.hpp"

namespace cistern::refresh {

class Scheduler {
 public:
  using Run = std::function<void(std::size_t backend, policy::RefreshRequest, policy::OnRefreshed)>;

  struct Usage {
    std::size_t queued = 0;
    std::size_t running = 0;
    std::uint64_t done = 0;
    std::uint64_t failed = 0;
    std::uint64_t dropped = 0;
  };
  struct DeadLetter {
    std::string backend;
    std::string user;
    std::string database;
    std::string digest_text;
    std::string error;
  };

  // Sets each backend's `refresher`. `logins` are those of the same backends. `hub` is null for a lone instance.
  Scheduler(const config::Settings& settings, std::vector<policy::Backend*> backends, std::vector<pool::Logins*> logins,
            fleet::Hub* hub, Run run);

  // No job starts after this. The object must outlive the sessions.
  void stop() { thread_ = {}; }

  // For the console.
  Usage usage();
  std::vector<DeadLetter> dead_letters();
  void clear_dead_letters(bool retry);

 private:
  class BackendRefresher final : public policy::Refresher {
   public:
    BackendRefresher(Scheduler& scheduler, policy::Backend& backend) : scheduler_(scheduler), backend_(backend) {}

    void revalidate(std::uint64_t key, policy::RefreshRequest request) override {
      renew(key, std::move(request), {}, nullptr, false);
    }
    void renew(std::uint64_t key, policy::RefreshRequest request, cache::Instant due, cache::EntryPtr entry,
               bool heeds_rows) override;

   private:
    Scheduler& scheduler_;
    policy::Backend& backend_;
  };

  struct Renewal {
    std::uint64_t key = 0;
    policy::Backend* backend = nullptr;
    policy::RefreshRequest request;
    cache::Instant due;
    cache::EntryPtr entry;  // Null if the job is this instance's alone.
    bool heeds_rows = false;
  };
  // An entry whose job is brought forward by a write.
  struct Watch {
    Job job;
    const invalidation::Versions* versions = nullptr;
    cache::EntryPtr entry;  // A copy without its reply.
    bool heeds_rows = false;
    cache::Instant due;
  };
  struct Source {
    std::unique_ptr<Queue> queue;
    cache::Instant next_claim;
    std::set<std::string> running;
  };
  struct Finished {
    Source* source = nullptr;
    Job job;
    policy::RefreshResult result;
  };

  void loop(const std::stop_token& stop);
  void put(Source& source, const std::vector<Job>& jobs);
  void take_renewals(const std::vector<Renewal>& renewals);
  void check_watches();
  void load_warm_queries();
  void start_jobs(Source& source);
  void settle(Finished finished);
  Source& shared_source() { return sources_.back(); }
  [[nodiscard]] std::size_t running() const;
  [[nodiscard]] std::string signing_key(const Work& work) const;

  const config::Settings& settings_;
  std::vector<policy::Backend*> backends_;
  std::vector<pool::Logins*> logins_;
  Run run_;
  const KeyOf key_of_ = [this](const Work& work) { return signing_key(work); };
  std::list<BackendRefresher> refreshers_;

  std::mutex work_mutex_;      // Over the rest of this group.
  std::list<Source> sources_;  // This instance's own, and then the fleet's.
  std::map<std::uint64_t, Watch> watches_;
  std::set<std::uint64_t> warmed_;
  Usage counts_;

  std::mutex inbox_mutex_;
  std::condition_variable_any wake_;
  std::vector<Renewal> renewals_;
  std::vector<Finished> finished_;
  std::atomic<std::uint64_t> dropped_{0};

  std::jthread thread_;
};

}  // namespace cistern::refresh
