#pragma once

#include <memory>
#include <variant>

#include "policy/request.hpp"

namespace cistern::policy {

struct Serve {
  const cache::Entry* entry;
  stats::Outcome outcome;
};

// Send the read, and do not store its reply.
struct Bypass {
  analysis::Reason reason;
};

// Send the read, and store its reply.
struct Lead {
  std::unique_ptr<Fill> fill;
};

// An `Action` is what must happen before the read is offered again.
using LookupResult = std::variant<Serve, Bypass, Lead, Action>;

}  // namespace cistern::policy
