#pragma once

#include <string>

#include "admin/site.hpp"

namespace cistern::web {

// In Prometheus's text format. A label's value is a backend's name or comes from a fixed list.
std::string metrics(const admin::Site& site);

}  // namespace cistern::web
