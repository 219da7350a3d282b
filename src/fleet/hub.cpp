#include "fleet/hub.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/join.hpp>
#include <boost/asio/ip/host_name.hpp>
#include <boost/asio/post.hpp>
#include <future>
#include <list>
#include <set>
#include <thread>

#include "fleet/member.hpp"
#include "fleet/scripts.hpp"
#include "protocol/bytes.hpp"
#include "protocol/crypto.hpp"

namespace cistern::fleet {
namespace {

constexpr std::chrono::milliseconds longest_wait{1500};
constexpr std::chrono::milliseconds maintenance_interval{500};

std::string own_name() {
  return fmt::format("{}:{}:{:08x}", net::asio::ip::host_name(), getpid(),
                     protocol::Reader(protocol::random_bytes(4)).big_endian(4));
}

std::string name_in_redis(const policy::Backend& backend) {
  return fmt::format("{}:{}", backend.engine == Engine::postgres ? "postgres" : "mysql",
                     protocol::to_base64(protocol::sha1(backend.name)).substr(0, 8));
}

std::string duty_key(const std::string& prefix, const policy::Backend& backend, const std::string& duty) {
  return fmt::format("{}:{{{}}}:duty:{}", prefix, name_in_redis(backend), duty);
}

}  // namespace

struct Hub::Parts {
  Parts(const config::Redis& redis, cache::Store& store)
      : log_client(context, redis),
        data_client(context, redis),
        subscriber(data_client, redis.database, redis.prefix + ":entry:", [&store, &redis](std::string_view key) {
          if (const auto hashed = Member::entry_named(key, redis.prefix)) store.erase(*hashed);
        }) {}

  // Starts something on the thread, and waits for the reply that it hands on.
  redis::Reply await(std::function<void(redis::Handler)> start) {
    const auto promise = std::make_shared<std::promise<redis::Reply>>();
    std::future<redis::Reply> reply = promise->get_future();
    net::asio::post(context, [promise, start = std::move(start)] {
      start([promise](const redis::Reply& answer) { promise->set_value(answer); });
    });
    return reply.wait_for(longest_wait) == std::future_status::ready ? reply.get()
                                                                     : redis::Reply{true, "no answer in time"};
  }

  redis::Reply run(const redis::Script& script, redis::Command keys, redis::Command arguments) {
    return await([this, &script, keys = std::move(keys), arguments = std::move(arguments)](redis::Handler done) {
      data_client.run(script, keys, arguments, std::move(done));
    });
  }

  void for_each_member(void (Log::*step)(Log::Done)) {
    for (Member& member : members) {
      await([&member, step](const redis::Handler& done) { (member.*step)([done] { done({}); }); });
    }
  }

  void maintain() {
    subscriber.maintain();
    timer.expires_after(maintenance_interval);
    timer.async_wait([this](net::ErrorCode) { maintain(); });
  }

  net::asio::io_context context{1};
  net::asio::steady_timer timer{context};
  redis::Client log_client;
  redis::Client data_client;
  redis::Subscriber subscriber;
  std::string name = own_name();
  std::string prefix;
  std::string space;
  std::list<Member> members;
  std::vector<std::string> backend_names;
  std::thread thread;
};

Hub::Hub(const config::Settings& settings, cache::Store& store, const std::vector<policy::Backend*>& backends)
    : parts_(std::make_unique<Parts>(*settings.redis, store)) {
  Parts& parts = *parts_;
  const std::string& prefix = settings.redis->prefix;
  std::set<std::string> names;
  for (policy::Backend* backend : backends) {
    const Log::Options options{
        fmt::format("{}:{{{}}}:", prefix, name_in_redis(*backend)), parts.name,
        settings.consistency == config::Consistency::strict ? std::chrono::milliseconds() : settings.max_lag};
    backend->fleet = &parts.members.emplace_back(parts.context, parts.log_client, *backend, options,
                                                 Member::SharedCache{parts.data_client, parts.subscriber, prefix});
    parts.backend_names.push_back(backend->name);
    names.insert(name_in_redis(*backend));
  }
  parts.prefix = prefix;
  parts.space = fmt::format("{}:{{{}}}:", prefix, boost::algorithm::join(names, ","));
  parts.maintain();
  parts.thread = std::thread([&parts] { parts.context.run(); });
  parts.for_each_member(&Log::join);
}

Hub::~Hub() {
  parts_->for_each_member(&Log::leave);
  parts_->context.stop();
  parts_->thread.join();
  parts_->subscriber.close();
}

const std::string& Hub::name() const { return parts_->name; }

redis::Reply Hub::run(const redis::Script& script, redis::Command keys, redis::Command arguments) {
  for (std::string& key : keys) key.insert(0, parts_->space);
  return parts_->run(script, std::move(keys), std::move(arguments));
}

bool Hub::holds_duty(const policy::Backend& backend, const std::string& duty) {
  static const redis::Script script(scripts::hold_duty);
  return parts_->run(script, {duty_key(parts_->prefix, backend, duty)}, {name()}).number == 1;
}

void Hub::release_duty(const policy::Backend& backend, const std::string& duty) {
  static const redis::Script script(scripts::release_duty);
  parts_->run(script, {duty_key(parts_->prefix, backend, duty)}, {name()});
}

std::vector<Peer> Hub::peers() {
  std::vector<Peer> peers;
  for (auto backend = parts_->backend_names.begin(); Member & member : parts_->members) {
    // The answer's own fields carry the time and this member's error.
    const redis::Reply reply = parts_->await([this, &member](const redis::Handler& done) {
      parts_->log_client.send({"ZRANGEBYSCORE", member.key("members"), "0", "(inf", "WITHSCORES"},
                              [&member, done](redis::Reply answer) {
                                answer.number = member.to_redis_time(redis::Clock::now());
                                if (!member.error().empty()) answer = {true, member.error()};
                                done(answer);
                              });
    });
    for (std::size_t index = 0; index < reply.items.size(); index += 2) {
      const std::int64_t heartbeat = std::strtoll(reply[index + 1].text.c_str(), nullptr, 10);
      peers.push_back({*backend, reply[index].text, reply[index].text == parts_->name,
                       std::max<std::int64_t>(0, reply.number - heartbeat)});
    }
    if (reply.failed) peers.push_back({*backend, parts_->name, true, {}, reply.text});
    ++backend;
  }
  return peers;
}

std::optional<SharedRules> Hub::exchange_rules(const std::string& known, const std::optional<SharedRules>& offer) {
  static const redis::Script script(scripts::exchange_rules);
  redis::Command arguments{known};
  if (offer) arguments.insert(arguments.end(), {offer->version, offer->base, offer->edited});
  const redis::Reply reply = run(script, {"rules"}, std::move(arguments));
  return reply.failed ? std::nullopt : std::optional(SharedRules{reply[0].text, reply[1].text, reply[2].text});
}

catalog::Finding inspect(const config::Redis& redis) {
  const redis::Script script(
      "redis.call('SET', KEYS[1], '', 'PX', 1000) redis.call('TIME') return redis.call('PUBLISH', KEYS[1], '')");
  net::asio::io_context context;
  redis::Client client(context, redis);
  if (!redis.sentinel.empty()) context.run_for(redis::Link::patience);
  using enum catalog::Finding::Level;
  catalog::Finding finding{fault, "no answer in time"};
  client.run(script, {redis.prefix + ":{check}"}, {}, [&](const redis::Reply& reply) {
    finding = {reply.failed ? fault : ok, reply.failed ? reply.text + ". Check the URL, and the ACL in docs/fleet.md."
                                                       : "Cistern can run scripts, write and publish"};
    context.stop();
  });
  context.run_for(2 * longest_wait);
  return finding;
}

}  // namespace cistern::fleet
