// Prints how many milliseconds late each of 10,000 jobs is claimed, over five seconds, while 100,000 others wait.
//   lateness [REDIS_URL]
#include <iostream>
#include <thread>

#include "config/address.hpp"
#include "refresh/queue.hpp"

namespace cistern::refresh {
namespace {

using std::chrono::milliseconds;

constexpr int waiting = 100'000;
constexpr int measured = 10'000;

void measure(Queue& queue) {
  const std::string payload(300, 'x');
  std::vector<Job> jobs;
  jobs.reserve(waiting + measured);
  for (int n = 0; n < waiting + measured; ++n)
    jobs.push_back({std::to_string(n), payload, milliseconds(n < waiting ? 600'000 + n : 1000 + ((n - waiting) / 2))});
  if (queue.put(jobs) > 0) throw std::runtime_error("the queue refused jobs");
  for (int left = measured; left > 0;) {
    const Queue::Claimed claimed = queue.claim(config::Settings().refresh_jobs);
    for (const Job& job : claimed.jobs) {
      std::cout << job.delay.count() << '\n';
      queue.settle(job, Queue::Verdict::done);
      --left;
    }
    if (claimed.jobs.empty()) std::this_thread::sleep_for(claimed.next.value_or(milliseconds(1)));
  }
}

void run(std::span<char*> arguments) {
  if (arguments.empty()) return measure(*make_memory_queue());
  const config::Settings settings{.redis = config::parse_redis_url(arguments[0])};
  cache::Store store(settings.memory, settings.max_entry);
  fleet::Hub hub(settings, store, {});
  measure(*make_redis_queue(hub));
}

}  // namespace
}  // namespace cistern::refresh

int main(int argc, char** argv) {
  try {
    cistern::refresh::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "lateness: " << error.what() << '\n';
    return 1;
  }
}
