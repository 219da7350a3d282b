#include "web/router.hpp"

#include <algorithm>
#include <cctype>

#include "web/assets.hpp"
#include "web/metrics.hpp"

namespace cistern::web {
namespace {

Response redirect_to_tls(const std::string& host) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view(".-_:[]").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (host.empty() || !std::ranges::all_of(host, is_plain)) return {400, "Open the dashboard with https.\n"};
  return {.status = 307, .body = "The dashboard uses https.\n", .location = "https://" + host + '/'};
}

}  // namespace

Router::Router(const admin::ProxyView& proxy, admin::ConsoleState& console_state)
    : proxy_(proxy),
      dashboard_(proxy, console_state),
      server_({[this](const Request& request) { return answer_quickly(request); },
               [this](const Request& request) {
                 return request.path == "/metrics"
                            ? Response{200, metrics(proxy_), "text/plain; version=0.0.4; charset=utf-8"}
                            : dashboard_.answer(request);
               }},
              proxy.certificate) {}

std::optional<Response> Router::answer_quickly(const Request& request) {
  if (request.path.starts_with("/api/")) return std::nullopt;
  if (request.method != "GET") return Response{405, "Use GET.\n"};
  if (request.path == "/metrics") return std::nullopt;
  if (request.path == "/healthz") return Response{200, "ok\n"};
  if (request.path == "/readyz") return readiness();
  // Probes and scrapes stay plain, and the page that asks for a password does not.
  if (request.path == "/" && proxy_.certificate != nullptr && !request.is_secure) return redirect_to_tls(request.host);
  for (const Asset& asset : assets) {
    if (asset.path == request.path) return Response{200, std::string(asset.content), std::string(asset.type)};
  }
  return Response{404, "There is no such route.\n"};
}

// A later outage does not count: it would take every pod out of service at once.
Response Router::readiness() {
  was_asked_if_ready_ = true;
  if (draining_) return {503, "shutting down\n"};
  for (; backends_reached_ < proxy_.backends.size(); ++backends_reached_) {
    if (!proxy_.has_catalog(backends_reached_))
      return {503, "waiting for " + proxy_.backends[backends_reached_]->name + '\n'};
  }
  return {200, "ready\n"};
}

}  // namespace cistern::web
