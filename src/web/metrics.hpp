#pragma once

#include <string>

#include "admin/proxy_view.hpp"

namespace cistern::web {

// In Prometheus's text format. A label's value is a backend's name or comes from a fixed list.
std::string metrics(const admin::ProxyView& proxy);

}  // namespace cistern::web
