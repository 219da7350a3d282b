#include "session/lent_identity.hpp"

#include "rules/mistake.hpp"

namespace cistern::session {

policy::Refusal lent_identity_refusal(std::string_view user) {
  return policy::Refusal::of_login(
      "the database may have accepted " + rules::quote(user) +
      " for Cistern's own address, socket or certificate and not for a password, which is allowed only to clients on "
      "Cistern's host; have the database ask for a password, or start Cistern with --users");
}

std::string with_certificate_hint(std::string_view message) {
  return std::string(message) +
         " (Cistern presents its client certificate only for clients on its own host; if the account needs it, start "
         "Cistern with --users)";
}

}  // namespace cistern::session
