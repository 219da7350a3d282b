#include "config/backend_options.hpp"

#include <algorithm>
#include <array>

#include "rules/document.hpp"
#include "rules/quantity.hpp"

namespace cistern::config {
namespace {

using Choices = std::initializer_list<std::string_view>;

constexpr auto option_names = std::to_array<std::string_view>(
    {"host", "port", "socket", "user", "password", "dbname", "options", "connect_timeout", "connect-timeout",
     "target_session_attrs", "channel_binding", "sslmode", "ssl-mode", "sslMode", "sslrootcert", "ssl-ca", "sslcert",
     "ssl-cert", "sslkey", "ssl-key", "sslnegotiation", "ssl", "tls", "sslaccept", "useSSL", "requireSSL",
     "verifyServerCertificate", "gssencmode",
     // The rest tune a client library, or something that Cistern sets for itself.
     "application_name", "fallback_application_name", "client_encoding", "keepalives", "keepalives_idle",
     "keepalives_interval", "keepalives_count", "tcp_user_timeout", "load_balance_hosts", "sslcompression", "sslsni",
     "uselibpqcompat", "pgbouncer", "supa", "workaround", "schema", "connection_limit", "pool_timeout",
     "socket_timeout", "statement_cache_size", "charset", "characterEncoding", "collation", "compression",
     "get-server-public-key", "allowPublicKeyRetrieval", "serverTimezone", "parseTime", "loc", "interpolateParams",
     "reconnect", "autoReconnect"});

bool is_any(std::string_view text, Choices choices) { return std::ranges::find(choices, text) != choices.end(); }

void require_any(const std::string& key, const std::string& value, Choices choices) {
  if (!is_any(value, choices))
    throw rules::Mistake(rules::unknown("value of " + key, value, {choices.begin(), choices.end()}));
}

Tls::Mode parse_tls_mode(std::string text) {
  // PostgreSQL's words, and then MySQL's.
  constexpr std::array<std::string_view, 10> modes{"disable",  "prefer",    "require",  "verify-ca", "verify-full",
                                                   "disabled", "preferred", "required", "verify-ca", "verify-identity"};
  text = rules::lower_case(text);
  std::ranges::replace(text, '_', '-');
  const auto* const found = std::ranges::find(modes, text == "allow" ? "prefer" : text);
  if (found == modes.end()) throw rules::Mistake(rules::unknown("TLS mode", text, modes));
  return static_cast<Tls::Mode>((found - modes.begin()) % (std::ssize(modes) / 2));
}

// The least that an option other than the mode asks for.
Tls::Mode least_tls_for(const std::string& key, const std::string& value) {
  using enum Tls::Mode;
  const bool is_on = !is_any(rules::lower_case(value), {"false", "0", "preferred"});
  if (is_any(key, {"sslrootcert", "ssl-ca"})) return value == "system" ? verify_full : verify_ca;
  if (key == "verifyServerCertificate" && is_on) return verify_ca;
  if (key == "sslaccept") return value == "strict" ? verify_full : require;
  if (key == "tls" && is_on) return value == "skip-verify" ? require : verify_full;
  // Node's drivers take JSON.
  if (key == "ssl" && value.starts_with('{')) return value.find("false") == std::string::npos ? verify_full : require;
  const bool is_needed = (is_any(key, {"ssl", "useSSL", "requireSSL"}) && is_on) ||
                         (key == "channel_binding" && value == "require") ||
                         (key == "sslnegotiation" && value == "direct");
  return is_needed ? require : disable;
}

Tls tls_of(const Url& url) {
  Tls tls{.mode = Tls::Mode::prefer};
  Tls::Mode least = Tls::Mode::disable;
  for (const auto& [key, value] : url.options) {
    if (is_any(key, {"sslmode", "ssl-mode", "sslMode"})) tls.mode = parse_tls_mode(value);
    if (is_any(key, {"sslcert", "ssl-cert"})) tls.certificate = value;
    if (is_any(key, {"sslkey", "ssl-key"})) tls.key = value;
    if (is_any(key, {"sslrootcert", "ssl-ca"})) tls.authority = value == "system" ? "" : value;
    least = std::max(least, least_tls_for(key, value));
  }
  if (tls.mode != Tls::Mode::disable) tls.mode = std::max(tls.mode, least);
  return tls;
}

}  // namespace

std::span<const std::string_view> backend_url_options() { return option_names; }

void apply_backend_options(const Url& url, Backend& backend) {
  std::string user = url.user;
  std::string password = url.password;
  backend.database = url.path;
  backend.tls = tls_of(url);
  for (const auto& [key, value] : url.options) {
    if (key == "user") user = value;
    if (key == "password") password = value;
    if (key == "dbname") backend.database = value;
    if (key == "options") backend.startup_options = value;
    if (key == "sslnegotiation") require_any(key, value, {"postgres", "direct"});
    if (key == "gssencmode") require_any(key, value, {"disable", "prefer"});
    // Of several hosts, Cistern always takes the writable one.
    if (key == "target_session_attrs") require_any(key, value, {"any", "read-write", "primary"});
    if (key == "channel_binding") {
      require_any(key, value, {"disable", "prefer", "require"});
      backend.needs_channel_binding = value == "require";
    }
    if (is_any(key, {"connect_timeout", "connect-timeout"}) && value != "0")
      backend.connect_timeout =
          std::chrono::seconds(rules::at(key, [&value = value] { return rules::parse_count(value, 1, 3600); }));
  }
  backend.user.set(user);
  backend.password.set(password);
}

}  // namespace cistern::config
