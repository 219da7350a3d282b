// What the packets of a relayed login show of whether the server checked a password. It says OK in the same way for an
// account that has none, and for one that it knows by the socket's owner, whatever the client has sent.
#pragma once

#include <cstdint>
#include <string_view>

namespace cistern::session::mysql {

class PasswordEvidence {
 public:
  enum class Verdict : std::uint8_t { none, checked, doubtful };

  void server_sent(std::string_view payload);
  // A first proof, or an answer to the server. A password that Cistern has decrypted counts as `readable`.
  void client_sent(std::string_view proof, bool readable);

  // Once the server has accepted the login.
  [[nodiscard]] Verdict verdict(bool by_unix_socket) const {
    return by_unix_socket && verdict_ == Verdict::checked ? Verdict::doubtful : verdict_;
  }

 private:
  enum class Asked : std::uint8_t { proof, password };

  Asked asked_ = Asked::proof;
  Verdict verdict_ = Verdict::none;
};

// This settles a doubt, on the connection itself. It needs no privilege.
inline constexpr std::string_view account_query = "SHOW CREATE USER CURRENT_USER()";
// Takes its answer.
bool account_needs_password(std::string_view definition);

}  // namespace cistern::session::mysql
