#pragma once

#include <string>
#include <string_view>

namespace cistern::protocol::postgres {

// A password as SCRAM hashes it (RFC 4013). As in PostgreSQL, one that cannot be normalised is used as it is.
std::string saslprep(std::string_view password);

}  // namespace cistern::protocol::postgres
