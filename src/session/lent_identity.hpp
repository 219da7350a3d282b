// The server sees Cistern's address, socket and certificate on every relayed login. One that it accepts for those alone
// is passed on only to a client on Cistern's own host.
#pragma once

#include <string>
#include <string_view>

#include "policy/refusal.hpp"

namespace cistern::session {

// For a client on another host, whom the server has accepted without proof.
policy::Refusal lent_identity_refusal(std::string_view user);

// The server's refusal of a login for which Cistern did not present its client certificate.
std::string with_certificate_hint(std::string_view message);

}  // namespace cistern::session
