#pragma once

#include "config/settings.hpp"

namespace cistern::app {

void set_up_log(const config::Settings& settings);

}  // namespace cistern::app
