#pragma once

#include <functional>
#include <vector>

#include "catalog/schema.hpp"
#include "invalidation/tags.hpp"

namespace cistern::catalog {

// Whether the sessions already know that this is being redefined.
using Announced = std::function<bool(const Name& name)>;

// The tags to hold while `after` replaces `before`; none if they define the same things. Eras are not compared.
std::vector<invalidation::Tag> changed_tags(const Schema& before, const Schema& after, const Announced& announced);

}  // namespace cistern::catalog
