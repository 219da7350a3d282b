#include "redis/client.hpp"

#include <boost/asio/post.hpp>
#include <boost/crc.hpp>
#include <charconv>

#include "protocol/crypto.hpp"

namespace cistern::redis {
namespace {

constexpr std::size_t slot_count = 16'384;
constexpr std::size_t max_nodes = 2000;
constexpr int max_redirects = 4;
constexpr std::chrono::milliseconds reconnect_pause{100};
constexpr std::chrono::milliseconds sentinel_poll{250};

std::uint16_t slot_of(std::string_view key) {
  const std::size_t open = key.find('{');
  key = key.substr(open + 1, key.find('}') - open - 1);
  boost::crc_xmodem_t crc;
  crc.process_bytes(key.data(), key.size());
  return crc.checksum() % slot_count;
}

std::uint16_t to_port(std::string_view text) {
  std::uint16_t port = 0;
  std::from_chars(text.begin(), text.end(), port);
  return port;
}

// A link that cannot log in is of no use, and this error says more than those of the commands behind it.
void require(const std::shared_ptr<Link>& link, const Command& command, const config::Secret& password) {
  link->send(command, [raw = link.get(), alive = std::weak_ptr(link), password](const Reply& reply) {
    if (reply.text.starts_with("WRONGPASS")) password.report_refusal();
    if (reply.failed && !alive.expired()) raw->fail(reply.text);
  });
}

}  // namespace

Script::Script(std::string_view text) : source(text), sha1(protocol::to_hex(protocol::sha1(text))) {}

Client::Client(net::asio::io_context& context, const config::Redis& options)
    : context_(context), options_(options), sentinel_timer_(context) {
  if (options.tls.mode != config::Tls::Mode::disable) tls_ = tls::Context::for_client(options.tls);
  if (!options.sentinel.empty()) {
    ask_sentinel();
    return;
  }
  for (const config::Address& address : options.servers) node_at(address);
  usual_ = &node_at(options.servers.front());
}

void Client::send(Command command, Handler handler) {
  const std::uint16_t slot = slot_of(command.at(1));
  route(std::make_shared<Call>(Call{std::move(command), slot, std::move(handler)}));
}

void Client::run(const Script& script, const Command& keys, Command arguments, Handler handler) {
  Command command{"EVALSHA", script.sha1, std::to_string(keys.size())};
  command.insert(command.end(), keys.begin(), keys.end());
  std::ranges::move(arguments, std::back_inserter(command));
  route(std::make_shared<Call>(Call{std::move(command), slot_of(keys.front()), std::move(handler), &script}));
}

std::vector<config::Address> Client::servers() const {
  std::vector<config::Address> addresses;
  for (const auto& [name, node] : nodes_) {
    if (slots_.empty() ? &node == usual_ : std::ranges::find(slots_, &node) != slots_.end())
      addresses.push_back(node.address);
  }
  return addresses;
}

std::shared_ptr<Link> Client::open(const config::Address& address, Handler on_message) const {
  auto link = std::make_shared<Link>(context_);
  link->open(address, tls_.get(), std::move(on_message));
  if (const std::string password = options_.password.get(); !password.empty()) {
    const std::string user = options_.user.get();
    require(link, user.empty() ? Command{"AUTH", password} : Command{"AUTH", user, password}, options_.password);
  }
  if (options_.database != 0) require(link, {"SELECT", std::to_string(options_.database)}, options_.password);
  return link;
}

void Client::route(const std::shared_ptr<Call>& call) {
  Node* const node = !slots_.empty() && slots_[call->slot] != nullptr ? slots_[call->slot] : usual_;
  if (node != nullptr) return dispatch(call, *node, false);
  net::asio::post(context_, [call, reply = Reply{true, sentinel_error_}] { call->handler(reply); });
}

void Client::dispatch(const std::shared_ptr<Call>& call, Node& node, bool asking) {
  Link& link = link_to(node);
  if (asking) link.send({"ASKING"}, [](const Reply&) {});
  link.send(call->command, [this, call, &node, asking](const Reply& reply) {
    if (!reply.failed) return call->handler(reply);
    if (reply.text.starts_with("NOSCRIPT") && call->script != nullptr) {
      call->command[0] = "EVAL";
      call->command[1] = std::exchange(call->script, nullptr)->source;
      return dispatch(call, node, asking);
    }
    const bool elsewhere = reply.text.starts_with("MOVED ") || reply.text.starts_with("ASK ");
    if (elsewhere && ++call->redirects <= max_redirects && nodes_.size() < max_nodes)
      return redirect(call, node, reply);
    // After a swap of roles the name leads to the new master, but this link stays with the old one.
    if (reply.text.find("READONLY") != std::string::npos) node.link->fail("it has become a replica");
    if (node.link->failed() && options_.sentinel.empty()) {
      // Another node may know who has taken over.
      std::ranges::replace(slots_, &node, nullptr);
      const auto next = std::next(nodes_.find(to_string(node.address)));
      if (usual_ == &node) usual_ = &(next == nodes_.end() ? nodes_.begin() : next)->second;
    }
    call->handler(reply);
  });
}

void Client::redirect(const std::shared_ptr<Call>& call, Node& from, const Reply& reply) {
  const std::string target = reply.text.substr(reply.text.rfind(' ') + 1);
  const std::string host = target.substr(0, target.rfind(':'));
  Node& node = node_at({host.empty() ? from.address.host : host, to_port(target.substr(target.rfind(':') + 1))});
  const bool asking = reply.text.starts_with("ASK");
  if (!asking) {
    slots_.resize(slot_count);
    slots_[call->slot] = &node;
    learn_slots(from);
  }
  dispatch(call, node, asking);
}

Client::Node& Client::node_at(const config::Address& address) {
  return nodes_.try_emplace(to_string(address), Node{address}).first->second;
}

Link& Client::link_to(Node& node) const {
  if (!node.link || (node.link->failed() && Clock::now() - node.opened >= reconnect_pause)) {
    node.link = open(node.address);
    node.opened = Clock::now();
  }
  return *node.link;
}

void Client::learn_slots(Node& from) {
  if (Clock::now() - slots_asked_ < std::chrono::seconds(1)) return;
  slots_asked_ = Clock::now();
  link_to(from).send({"CLUSTER", "SLOTS"}, [this, &from](const Reply& reply) {
    for (const Reply& range : reply.items) {
      const Reply& master = range[2];
      Node& node = node_at(
          {master[0].text.empty() ? from.address.host : master[0].text, static_cast<std::uint16_t>(master[1].number)});
      for (auto slot = static_cast<std::size_t>(range[0].number);
           slot < slot_count && std::cmp_less_equal(slot, range[1].number); ++slot)
        slots_[slot] = &node;
    }
  });
}

// An old master may go on taking writes for seconds, so waiting for its link to fail is not enough.
void Client::ask_sentinel() {
  if (!sentinel_ || sentinel_->failed()) {
    sentinel_ = std::make_shared<Link>(context_);
    sentinel_->open(options_.servers[next_sentinel_++ % options_.servers.size()], tls_.get());
    if (!options_.sentinel_password.empty())
      require(sentinel_, {"AUTH", options_.sentinel_password.get()}, options_.password);
  }
  sentinel_->send({"SENTINEL", "get-master-addr-by-name", options_.sentinel}, [this](const Reply& reply) {
    if (reply.items.empty()) {
      sentinel_error_ = reply.failed ? reply.text : "the sentinel knows no master of that name";
      sentinel_->fail(sentinel_error_);
    } else if (Node* const master = &node_at({reply[0].text, to_port(reply[1].text)}); master != usual_) {
      if (usual_ != nullptr && usual_->link) usual_->link->fail("it is no longer the master");
      usual_ = master;
    }
    sentinel_timer_.expires_after(reply.items.empty() ? reconnect_pause : sentinel_poll);
    sentinel_timer_.async_wait([this](net::ErrorCode error) {
      if (!error) ask_sentinel();
    });
  });
}

}  // namespace cistern::redis
