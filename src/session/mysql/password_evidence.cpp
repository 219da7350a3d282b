#include "session/mysql/password_evidence.hpp"

#include "protocol/mysql/client_login.hpp"
#include "protocol/mysql/packets.hpp"
#include "protocol/mysql/server_login.hpp"

namespace cistern::session::mysql {

void PasswordEvidence::server_sent(std::string_view payload) {
  const auto change = protocol::mysql::decode_plugin_switch(payload);
  const bool wants_password =
      payload == protocol::mysql::full_login_needed || (change && change->plugin == protocol::mysql::sha256_plugin);
  if (!wants_password && !change) return;
  // What the client has sent so far did not count.
  asked_ = wants_password ? Asked::password : Asked::proof;
  verdict_ = Verdict::none;
}

void PasswordEvidence::client_sent(std::string_view proof, bool readable) {
  if (asked_ == Asked::password && !readable) {
    verdict_ = Verdict::doubtful;
    return;
  }
  // Text ends at its last byte or its first zero. A hash may start with a zero.
  const bool is_hash = asked_ == Asked::proof && proof.size() >= protocol::mysql::nonce_size;
  verdict_ = is_hash || (proof.size() > 1 && proof.front() != '\0') ? Verdict::checked : Verdict::none;
}

bool account_needs_password(std::string_view definition) {
  const std::size_t start = definition.find(" IDENTIFIED ");
  if (start == std::string_view::npos) return false;
  const std::string_view methods = definition.substr(start);
  // MariaDB lists alternatives, and does not say which one it took. MySQL leaves out the AS of an empty password.
  return methods.find("_socket") == std::string_view::npos &&
         methods.find("_password' REQUIRE") == std::string_view::npos;
}

}  // namespace cistern::session::mysql
