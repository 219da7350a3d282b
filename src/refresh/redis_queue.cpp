#include "protocol/bytes.hpp"
#include "refresh/queue.hpp"

namespace cistern::refresh {
namespace {

// `due` is a sorted set, whose score for a running job is the end of its lease. `notes` has fields for a job's holder,
// its failures, and when it is due again.
constexpr std::string_view source = R"(
local due, payloads, notes, dead, operation, worker = KEYS[1], KEYS[2], KEYS[3], KEYS[4], ARGV[1], ARGV[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function at(delay) return string.format('%d', now + delay) end
local function holds(id) return redis.call('HGET', notes, 'holder ' .. id) == worker end

if operation == 'put' then
  local refused = 0
  for place = 4, #ARGV, 3 do
    local id, when = ARGV[place], at(ARGV[place + 2])
    local holder, failures, again = unpack(redis.call('HMGET', notes, 'holder ' .. id, 'failures ' .. id, 'again ' .. id))
    if holder then
      if not again or tonumber(when) < tonumber(again) then redis.call('HSET', notes, 'again ' .. id, when) end
    elseif redis.call('ZCARD', due) >= tonumber(ARGV[3]) and not redis.call('ZSCORE', due, id) then
      refused = refused + 1
    elseif not failures then
      redis.call('HSET', payloads, id, ARGV[place + 1])
      redis.call('ZADD', due, 'LT', when, id)
    end
  end
  return refused
elseif operation == 'claim' then
  local jobs, ready = {}, redis.call('ZRANGEBYSCORE', due, '-inf', at(0), 'WITHSCORES', 'LIMIT', 0, ARGV[3])
  for place = 1, #ready, 2 do
    local id = ready[place]
    redis.call('ZADD', due, at(ARGV[4]), id)
    redis.call('HSET', notes, 'holder ' .. id, worker)
    local failures = tonumber(redis.call('HGET', notes, 'failures ' .. id) or 0)
    jobs[#jobs + 1] = {id, redis.call('HGET', payloads, id) or '', now - ready[place + 1], failures}
  end
  local first = redis.call('ZRANGE', due, 0, 0, 'WITHSCORES')[2]
  return {jobs, first and first - now or nil}
elseif operation == 'extend' then
  for place = 4, #ARGV do
    if holds(ARGV[place]) then redis.call('ZADD', due, 'XX', at(ARGV[3]), ARGV[place]) end
  end
elseif operation == 'size' then
  return redis.call('ZCARD', due)
elseif operation == 'dead letters' then
  return redis.call('HVALS', dead)
elseif operation == 'clear' then
  redis.call('DEL', dead)
elseif holds(ARGV[3]) then
  local id = ARGV[3]
  local again = redis.call('HGET', notes, 'again ' .. id)
  redis.call('HDEL', notes, 'holder ' .. id, 'failures ' .. id, 'again ' .. id)
  if operation == 'retry' then
    if ARGV[5] ~= '0' then redis.call('HSET', notes, 'failures ' .. id, ARGV[5]) end
    return redis.call('ZADD', due, at(ARGV[4]), id)
  end
  redis.call('HDEL', dead, id)
  if operation == 'dead' and redis.call('HLEN', dead) < tonumber(ARGV[7]) then redis.call('HSET', dead, id, ARGV[6]) end
  if operation == 'done' and again then return redis.call('ZADD', due, again, id) end
  redis.call('ZREM', due, id)
  redis.call('HDEL', payloads, id)
end
)";

constexpr std::size_t jobs_in_a_call = 200;

class RedisQueue final : public Queue {
 public:
  explicit RedisQueue(fleet::Hub& hub) : hub_(hub) {}

  std::size_t put(std::span<const Job> jobs) override {
    std::size_t refused = 0;
    while (!jobs.empty()) {
      const std::span part = jobs.first(std::min(jobs.size(), jobs_in_a_call));
      jobs = jobs.subspan(part.size());
      redis::Command arguments{std::to_string(max_jobs)};
      for (const Job& job : part)
        arguments.insert(arguments.end(), {job.id, job.payload, std::to_string(job.delay.count())});
      const redis::Reply reply = call("put", arguments);
      if (reply.failed) return refused + part.size() + jobs.size();
      refused += reply.number;
    }
    return refused;
  }

  Claimed claim(std::size_t most) override {
    const redis::Reply reply = call("claim", {std::to_string(most), std::to_string(lease.count())});
    Claimed claimed;
    for (const redis::Reply& job : reply[0].items) {
      claimed.jobs.push_back(
          {job[0].text, job[1].text, std::chrono::milliseconds(job[2].number), static_cast<unsigned>(job[3].number)});
    }
    if (reply.items.size() > 1) claimed.next = std::chrono::milliseconds(reply[1].number);
    return claimed;
  }

  void extend(std::span<const std::string> ids) override {
    redis::Command arguments{std::to_string(lease.count())};
    arguments.insert(arguments.end(), ids.begin(), ids.end());
    call("extend", arguments);
  }

  void settle(const Job& job, Verdict verdict) override {
    constexpr std::array operations{"done", "retry", "dead"};
    const std::string letter =
        verdict == Verdict::dead ? job.id + '\0' + job.error + '\0' + job.payload : std::string();
    call(operations.at(static_cast<std::size_t>(verdict)),
         {job.id, std::to_string(job.delay.count()), std::to_string(job.failures), letter,
          std::to_string(max_dead_letters)});
  }

  std::size_t size() override { return call("size", {}).number; }

  std::vector<Job> dead_letters() override {
    std::vector<Job> jobs;
    for (const redis::Reply& letter : call("dead letters", {}).items) {
      protocol::Reader reader(letter.text);
      Job& job = jobs.emplace_back(Job{std::string(reader.c_string())});
      job.error = reader.c_string();
      job.payload = reader.rest();
    }
    return jobs;
  }

  void clear_dead_letters() override { call("clear", {}); }

 private:
  redis::Reply call(const char* operation, redis::Command arguments) {
    static const redis::Script script(source);
    arguments.insert(arguments.begin(), {operation, hub_.name()});
    return hub_.run(script, {"jobs:due", "jobs:payloads", "jobs:notes", "jobs:dead"}, std::move(arguments));
  }

  fleet::Hub& hub_;
};

}  // namespace

std::unique_ptr<Queue> make_redis_queue(fleet::Hub& hub) { return std::make_unique<RedisQueue>(hub); }

}  // namespace cistern::refresh
