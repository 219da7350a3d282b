// HTTP on a thread of its own. It knows no route.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "config/watched.hpp"
#include "net/socket.hpp"
#include "tls/context.hpp"

namespace cistern::web {

struct Request {
  std::string method;  // HEAD arrives as GET.
  std::string path;
  std::string authorization;
  std::string body;
  std::string host;
  bool is_secure = false;  // It came over TLS, to Cistern or to a proxy before it.
};

struct Response {
  unsigned status = 200;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
  std::string location;
};

class Server {
 public:
  struct Routes {
    // It must not wait. What it leaves unanswered goes to `slow`, so that health checks queue behind nothing.
    std::function<std::optional<Response>(const Request&)> quick;
    std::function<Response(const Request&)> slow;
  };

  // With a certificate, the same port takes both TLS and plain HTTP.
  Server(Routes routes, const config::Watched<tls::Context>* certificate);
  ~Server();

  // Takes over a connected socket.
  void adopt(net::Protocol protocol, int descriptor);

 private:
  class Exchange;
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace cistern::web
