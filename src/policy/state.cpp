#include "policy/state.hpp"

#include "protocol/bytes.hpp"
#include "protocol/crypto.hpp"
#include "protocol/hash.hpp"

namespace cistern::policy {

Fingerprint fingerprint_of(std::string_view text) {
  Fingerprint fingerprint;
  protocol::sha256(text).copy(fingerprint.data(), fingerprint.size());
  return fingerprint;
}

std::string scope_of(const State& state) {
  std::string scope{static_cast<char>(state.known),
                    static_cast<char>(state.syntax.backslash_escapes),
                    static_cast<char>(state.syntax.encoding),
                    static_cast<char>(state.syntax.double_quotes),
                    static_cast<char>(state.has_unlisted_temporaries),
                    static_cast<char>(state.has_plain_strings)};
  protocol::put_c_string(scope, state.role);
  protocol::put_c_string(scope, state.user);
  protocol::put_c_string(scope, state.database);
  for (const std::string& schema : state.search_path) protocol::put_c_string(scope, schema);
  scope.push_back('\0');
  for (const analysis::TemporaryObject& object : state.temporaries)
    protocol::put_c_string(
        scope, object.name + ' ' + std::to_string(protocol::hash(object.code, static_cast<unsigned>(object.kind))));
  return scope;
}

}  // namespace cistern::policy
