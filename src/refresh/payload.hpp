// A job's bytes. They are signed with the user's secret, so whoever can write to Redis cannot run queries as that user.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "policy/refresh.hpp"

namespace cistern::refresh {

struct Work {
  std::string backend;
  policy::RefreshRequest request;
};

// Gives the `signing_key` of the work's user. Empty for an unknown one.
using KeyOf = std::function<std::string(const Work&)>;

std::string encode(const Work& work, const KeyOf& key_of);
// Nothing if it is damaged, of another version, or not signed by its user's present secret.
std::optional<Work> decode(std::string_view payload, const KeyOf& key_of);

}  // namespace cistern::refresh
