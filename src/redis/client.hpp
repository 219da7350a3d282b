#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "redis/link.hpp"

namespace cistern::redis {

// Sends each command to the server that has its key: a lone one, a Sentinel's master, or a cluster's node.
class Client {
 public:
  // Throws `rules::Mistake` for unusable certificates.
  Client(net::asio::io_context& context, const config::Redis& options);

  // `command[1]` is its key.
  void send(Command command, Handler handler);
  // All keys share a hash slot.
  void run(const Script& script, const Command& keys, Command arguments, Handler handler);

  // The masters that it knows.
  [[nodiscard]] std::vector<config::Address> servers() const;
  [[nodiscard]] std::shared_ptr<Link> open(const config::Address& address, Handler on_message = {}) const;

 private:
  struct Call {
    Command command;
    std::uint16_t slot = 0;
    Handler handler;
    const Script* script = nullptr;
    int redirects = 0;
  };
  struct Node {
    config::Address address;
    std::shared_ptr<Link> link;
    Clock::time_point opened;
  };

  void route(const std::shared_ptr<Call>& call);
  void dispatch(const std::shared_ptr<Call>& call, Node& node, bool asking);
  void redirect(const std::shared_ptr<Call>& call, Node& from, const Reply& reply);
  Node& node_at(const config::Address& address);
  Link& link_to(Node& node) const;
  void learn_slots(Node& from);
  void ask_sentinel();

  net::asio::io_context& context_;
  const config::Redis& options_;
  std::shared_ptr<const tls::Context> tls_;
  std::map<std::string, Node> nodes_;
  Node* usual_ = nullptr;     // Gets what no slot is known for. Null until a sentinel has answered.
  std::vector<Node*> slots_;  // Empty unless Redis has said that it is a cluster.
  Clock::time_point slots_asked_;

  net::asio::steady_timer sentinel_timer_;
  std::shared_ptr<Link> sentinel_;
  std::size_t next_sentinel_ = 0;
  std::string sentinel_error_ = "no sentinel has answered yet";
};

}  // namespace cistern::redis
