#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "catalog/schema.hpp"
#include "invalidation/tags.hpp"

namespace cistern::catalog {

// Whether the sessions already know that this bare name is being redefined.
using Announced = std::function<bool(std::string_view name)>;

// The tags to hold while `after` replaces `before`; none if they define the same things. Eras are not compared.
std::vector<invalidation::Tag> changed_tags(const Schema& before, const Schema& after, const Announced& announced);

}  // namespace cistern::catalog
