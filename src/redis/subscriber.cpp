#include "redis/subscriber.hpp"

#include <algorithm>

namespace cistern::redis {
namespace {

void ignore(const Reply& /*reply*/) {}

}  // namespace

Subscriber::Subscriber(const Client& client, unsigned database, std::string prefix, Dropped dropped)
    : client_(client),
      database_('@' + std::to_string(database) + "__:"),
      prefix_(std::move(prefix)),
      dropped_(std::move(dropped)) {}

class Subscriber::Subscription {
 public:
  Subscription(std::weak_ptr<Listeners> all, Listeners::iterator place) : all_(std::move(all)), place_(place) {}
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;
  ~Subscription() {
    const auto all = all_.lock();
    if (!all) return;
    const auto node = all->extract(place_);
    if (!all->contains(node.key())) node.mapped().link->send({"UNSUBSCRIBE", node.key()}, ignore);
  }

 private:
  std::weak_ptr<Listeners> all_;
  Listeners::iterator place_;
};

std::shared_ptr<Subscriber::Subscription> Subscriber::subscribe(const std::string& channel, Handler handler) {
  if (links_.empty()) maintain();
  if (links_.empty()) return nullptr;
  // A cluster passes each message to all its nodes.
  const auto best = std::ranges::min_element(links_, {}, [](const auto& pair) { return pair.second->failed(); });
  const auto token =
      std::make_shared<Subscription>(subscriptions_, subscriptions_->emplace(channel, Listener{handler, best->second}));
  best->second->send({"SUBSCRIBE", channel},
                     [alive = std::weak_ptr(token), handler = std::move(handler)](const Reply& reply) {
                       if (!alive.expired()) handler({reply.failed});
                     });
  return token;
}

void Subscriber::maintain() {
  std::map<std::string, std::shared_ptr<Link>> kept;
  for (const config::Address& address : client_.servers()) {
    std::shared_ptr<Link>& link = kept[to_string(address)] = std::move(links_[to_string(address)]);
    if (link && !link->failed()) {
      if (!subscriptions_->empty()) link->send({"PING"}, ignore);
      continue;
    }
    link = client_.open(address, [this](const Reply& reply) { on_message(reply); });
    // The server's setting decides which of the two kinds it sends, if either.
    for (const char* event : {"del", "expired"}) link->send({"SUBSCRIBE", "__keyevent" + database_ + event}, ignore);
    link->send({"PSUBSCRIBE", "__keyspace" + database_ + prefix_ + '*'}, ignore);
  }
  for (const auto& [name, link] : links_) {
    if (link) link->fail("it is no longer in use");
  }
  links_ = std::move(kept);
}

void Subscriber::close() {
  std::vector<Handler> handlers;
  for (auto& [channel, subscription] : *subscriptions_) handlers.push_back(std::move(subscription.handler));
  handlers.clear();
  links_.clear();
}

void Subscriber::on_message(const Reply& reply) {
  if (reply[0].text == "pmessage") {
    const std::string_view channel = reply[2].text;
    if (reply[3].text == "del" || reply[3].text == "expired") dropped_(channel.substr(channel.find(':') + 1));
    return;
  }
  if (reply[1].text.starts_with("__keyevent")) return dropped_(reply[2].text);
  // A handler may end subscriptions.
  std::vector<Handler> handlers;
  const auto [first, last] = reply.failed ? std::pair(subscriptions_->begin(), subscriptions_->end())
                                          : subscriptions_->equal_range(reply[1].text);
  for (auto each = first; each != last; ++each) {
    if (!reply.failed || each->second.link->failed()) handlers.push_back(each->second.handler);
  }
  for (const Handler& handler : handlers) handler({reply.failed, reply[2].text});
}

}  // namespace cistern::redis
