#include "refresh/queue.hpp"

#include <doctest/doctest.h>

#include "refresh/payload.hpp"

namespace cistern::refresh {
namespace {

using namespace std::chrono_literals;

struct Clocked {
  void put(const std::string& id, std::chrono::milliseconds delay) const {
    REQUIRE(queue->put(std::array{Job{id, "payload", delay}}) == 0);
  }
  [[nodiscard]] std::string claim() const {
    std::string ids;
    for (const Job& job : queue->claim(10).jobs) ids += job.id;
    return ids;
  }

  Clock::time_point now;
  std::unique_ptr<Queue> queue = make_memory_queue([this] { return now; });
};

TEST_CASE_FIXTURE(Clocked, "a long delay holds up no short one, and the earlier of two times stays") {
  put("a", 1h);
  put("b", 20ms);
  put("c", 10ms);
  put("c", 1h);
  CHECK(queue->claim(10).next == 10ms);
  now += 20ms;
  CHECK(claim() == "cb");
}

TEST_CASE_FIXTURE(Clocked, "a job has one worker until its lease lapses") {
  put("a", 0ms);
  CHECK(claim() == "a");
  now += lease - 1ms;
  queue->extend(std::array{std::string("a")});
  now += lease - 1ms;
  CHECK(claim().empty());
  now += 1ms;
  CHECK(claim() == "a");
}

TEST_CASE_FIXTURE(Clocked, "a job that is put while it runs is due again afterwards") {
  put("a", 0ms);
  const Job running = queue->claim(1).jobs.at(0);
  put("a", 0ms);
  CHECK(claim().empty());
  queue->settle(running, Queue::Verdict::done);
  CHECK(claim() == "a");
}

TEST_CASE("a job is read only with the secret that signed it, and only whole") {
  const auto key = [](const char* text) { return [text](const Work&) { return text; }; };
  const KeyOf own_key = key("one");
  const std::string payload = encode({"main", {.account = {"app", "shop"}, .text = "SELECT 1"}}, own_key);
  CHECK(decode(payload, own_key).value_or(Work()).request.text == "SELECT 1");
  CHECK_FALSE(decode(payload, key("two")));
  CHECK_FALSE(decode(payload, key("")));
  CHECK_FALSE(decode(std::string(payload).replace(payload.find("SELECT"), 6, "DELETE"), own_key));
}

}  // namespace
}  // namespace cistern::refresh
