#include "web/portal.hpp"

#include "web/assets.hpp"
#include "web/metrics.hpp"

namespace cistern::web {

Portal::Portal(const admin::Site& site, admin::Office& office)
    : site_(site),
      dashboard_(site, office),
      server_({[this](const Request& request) { return answer_quickly(request); },
               [this](const Request& request) {
                 return request.path == "/metrics"
                            ? Response{200, metrics(site_), "text/plain; version=0.0.4; charset=utf-8"}
                            : dashboard_.answer(request);
               }}) {}

std::optional<Response> Portal::answer_quickly(const Request& request) {
  if (request.path.starts_with("/api/")) return std::nullopt;
  if (request.method != "GET") return Response{405, "Use GET.\n"};
  if (request.path == "/metrics") return std::nullopt;
  if (request.path == "/healthz") return Response{200, "ok\n"};
  if (request.path == "/readyz") return readiness();
  for (const Asset& asset : assets) {
    if (asset.path == request.path) return Response{200, std::string(asset.content), std::string(asset.type)};
  }
  return Response{404, "There is no such route.\n"};
}

// A later outage does not count: it would take every pod out of service at once.
Response Portal::readiness() {
  if (draining_) return {503, "shutting down\n"};
  for (; backends_reached_ < site_.backends.size(); ++backends_reached_) {
    if (!site_.has_catalog(backends_reached_))
      return {503, "waiting for " + site_.backends[backends_reached_]->name + '\n'};
  }
  return {200, "ready\n"};
}

}  // namespace cistern::web
