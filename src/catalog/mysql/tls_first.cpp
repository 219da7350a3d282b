#include "catalog/mysql/tls_first.hpp"

#include <mysql.h>
// These need mysql.h first.
#include <errmsg.h>
#include <ma_pvio.h>
#include <mysql/plugin_auth.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <cstdarg>
#include <mutex>

#include "catalog/destination.hpp"
#include "catalog/failure.hpp"

namespace cistern::catalog::mysql {
namespace {

constexpr const char* plugin_name = "cistern_tls_first";

// As in mysql/client_plugin.h, which needs a header that Debian does not ship.
struct AuthenticationPlugin {
  int type = 2;  // MYSQL_CLIENT_AUTHENTICATION_PLUGIN.
  unsigned interface_version = 0x0100;
  const char* name = plugin_name;
  const char* author = "";
  const char* description = "";
  unsigned version[3] = {1, 0, 0};
  const char* license = "";
  void* api = nullptr;
  int (*init)(char*, std::size_t, int, std::va_list) = nullptr;
  int (*deinit)() = nullptr;
  int (*options)(const char*, const void*) = nullptr;
  int (*authenticate)(MYSQL_PLUGIN_VIO*, MYSQL*) = nullptr;
};

bool greeting_offers_tls(const MYSQL* handle) { return (handle->server_capabilities & CLIENT_SSL) != 0; }

const config::Tls* settings_of(MYSQL* handle) {
  void* option = nullptr;
  mysql_get_optionv(handle, MARIADB_OPT_USERDATA, const_cast<char*>(plugin_name), &option);
  return static_cast<const config::Tls*>(option);
}

#if MARIADB_PACKAGE_VERSION_ID >= 30400
// As ma_tls.h begins it. That too needs a header that Debian does not ship.
struct LibraryTls {
  void* data;
  MARIADB_PVIO* channel;
  SSL* ssl;
};

long verify_peer(SSL* ssl, const char* host, config::Tls::Mode mode) {
  if (mode < config::Tls::Mode::verify_ca) return X509_V_OK;
  X509* const certificate = SSL_get0_peer_certificate(ssl);
  if (certificate == nullptr) return X509_V_ERR_UNSPECIFIED;
  const long result = SSL_get_verify_result(ssl);
  if (result != X509_V_OK || mode != config::Tls::Mode::verify_full) return result;
  const bool is_for_host =
      X509_check_ip_asc(certificate, host, 0) == 1 || X509_check_host(certificate, host, 0, 0, nullptr) == 1;
  return is_for_host ? X509_V_OK : X509_V_ERR_HOSTNAME_MISMATCH;
}

// From 3.4 the library would check the name of every host but its own, whatever the mode.
int check_certificate(LibraryTls* tls, unsigned /*checks*/) {
  MYSQL* const handle = tls->channel->mysql;
  const long result = verify_peer(tls->ssl, handle->host, settings_of(handle)->mode);
  if (result == X509_V_OK) return 0;
  tls->channel->set_error(handle, CR_SSL_CONNECTION_ERROR, "HY000", "the server's certificate is refused: %s",
                          X509_verify_cert_error_string(result));
  return 1;
}
#endif

void ask_for_tls(MYSQL* handle, const config::Tls& tls) {
  const auto given = [](const std::string& text) { return text.empty() ? nullptr : text.c_str(); };
  const my_bool checks_name = tls.mode == config::Tls::Mode::verify_full ? 1 : 0;
  mysql_ssl_set(handle, given(tls.key.empty() ? tls.certificate : tls.key), given(tls.certificate),
                given(authority_file(tls)), nullptr, nullptr);
  mysql_options(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &checks_name);
#if MARIADB_PACKAGE_VERSION_ID >= 30400
  mysql_optionsv(handle, MARIADB_OPT_TLS_VERIFICATION_CALLBACK, check_certificate);
#endif
}

int secure_and_name_user(MYSQL_PLUGIN_VIO* channel, MYSQL* handle) {
  if (settings_of(handle) == nullptr) return CR_ERROR;
  const config::Tls& tls = *settings_of(handle);
  const bool secure = greeting_offers_tls(handle);
  if (!secure && tls.mode >= config::Tls::Mode::require) return CR_ERROR;
  if (secure) ask_for_tls(handle, tls);
  // The first write makes the handshake, and sends the user's name with this empty proof.
  if (channel->write_packet(channel, nullptr, 0) != 0) return CR_ERROR;
  if (secure && mysql_get_ssl_cipher(handle) == nullptr) return CR_ERROR;
  mysql_options(handle, MARIADB_OPT_RESTRICTED_AUTH, nullptr);
  return CR_OK;
}

}  // namespace

void start_login_with_tls(MYSQL* handle, const config::Tls& tls) {
  static AuthenticationPlugin plugin{.authenticate = secure_and_name_user};
  static std::once_flag registered;
  std::call_once(registered,
                 [&] { mysql_client_register_plugin(handle, reinterpret_cast<st_mysql_client_plugin*>(&plugin)); });
  // A greeting that names no plugins makes the library ignore the default, so the others are barred too.
  if (mysql_optionsv(handle, MARIADB_OPT_USERDATA, plugin_name, &tls) != 0 ||
      mysql_options(handle, MYSQL_DEFAULT_AUTH, plugin_name) != 0 ||
      mysql_options(handle, MARIADB_OPT_RESTRICTED_AUTH, plugin_name) != 0) {
    throw Failure(Failure::Kind::unreachable, "the client library cannot be made to start with TLS");
  }
}

bool lacked_tls(const MYSQL* handle, const config::Tls& tls) {
  const bool greeted = handle->server_capabilities != 0;
  return greeted && tls.mode >= config::Tls::Mode::require && !greeting_offers_tls(handle);
}

}  // namespace cistern::catalog::mysql
