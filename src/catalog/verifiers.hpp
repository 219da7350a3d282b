// Reads what the database keeps of a user's password, as the monitor.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>

#include "config/settings.hpp"

namespace cistern::catalog {

struct Verifier {
  std::string plugin;  // MySQL.
  std::string text;    // Empty if the account has no password, or it has expired.

  bool operator==(const Verifier&) const = default;
};

// One connection. It gives nothing for an unknown user, and throws `Failure`.
using ReadVerifier = std::function<std::optional<Verifier>(const std::string& user)>;

// `query` is the DBA's own, or empty. Throws `Failure`. A denial names the statement that cures it.
ReadVerifier connect_for_verifiers(const config::Backend& backend, const std::string& query, std::stop_token stop);

}  // namespace cistern::catalog
