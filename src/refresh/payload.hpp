// A job's bytes. They are signed with the user's secret, so whoever can write to Redis cannot run queries as that user.
#pragma once

#include <optional>
#include <string>

#include "config/users.hpp"
#include "policy/refresh.hpp"

namespace cistern::refresh {

struct Work {
  std::string backend;
  policy::RefreshRequest request;
};

std::string encode(const Work& work, const config::Users& users);
// Nothing if it is damaged, of another version, or not signed by its user's present secret.
std::optional<Work> decode(std::string_view payload, const config::Users& users);

}  // namespace cistern::refresh
