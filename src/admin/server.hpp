// Gives each console connection a thread of low priority, so that no statement there delays a client.
#pragma once

#include <atomic>
#include <list>
#include <thread>

#include "admin/console.hpp"

namespace cistern::admin {

class Server {
 public:
  explicit Server(ConsoleState& console_state) : console_state_(console_state) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Ends every conversation.
  ~Server();

  // Takes over a connected socket. Call from one thread.
  void adopt(Engine wire, int descriptor);

 private:
  struct Client {
    ~Client();

    int descriptor = -1;
    std::atomic<bool> over{false};
    std::thread thread;
  };

  ConsoleState& console_state_;
  std::list<Client> clients_;
};

}  // namespace cistern::admin
