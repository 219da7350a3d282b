#pragma once

#include <vector>

#include "catalog/inspect.hpp"
#include "config/users.hpp"

namespace cistern::app {

// For `cistern check`: whether Cistern can log in for its clients. `users` is null without a users file.
std::vector<catalog::Finding> check_logins(const config::Backend& backend, const config::Settings& settings,
                                           const config::Users* users);

}  // namespace cistern::app
