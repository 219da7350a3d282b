#include "catalog/mysql/tls_first.hpp"

#include <mysql.h>
// It needs mysql.h first.
#include <mysql/plugin_auth.h>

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

void ask_for_tls(MYSQL* handle, const config::Tls& tls) {
  const auto given = [](const std::string& text) { return text.empty() ? nullptr : text.c_str(); };
  const my_bool checks_name = tls.mode == config::Tls::Mode::verify_full ? 1 : 0;
  mysql_ssl_set(handle, given(tls.key.empty() ? tls.certificate : tls.key), given(tls.certificate),
                given(authority_file(tls)), nullptr, nullptr);
  mysql_options(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &checks_name);
}

int secure_and_name_user(MYSQL_PLUGIN_VIO* channel, MYSQL* handle) {
  void* option = nullptr;
  mysql_get_optionv(handle, MARIADB_OPT_USERDATA, const_cast<char*>(plugin_name), &option);
  if (option == nullptr) return CR_ERROR;
  const config::Tls& tls = *static_cast<const config::Tls*>(option);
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
