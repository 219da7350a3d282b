#pragma once

#include <optional>

#include "admin/registry.hpp"
#include "admin/words.hpp"

namespace cistern::admin {

// The answer to one of the catalog queries behind psql's \dt and \d. Nothing for any other query.
std::optional<Result> answer_psql_query(Words words, const CommandRegistry& registry);

}  // namespace cistern::admin
