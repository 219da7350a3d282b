#include "tls/context.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <system_error>

#include "rules/mistake.hpp"

namespace cistern::tls {
namespace {

void require(int status, const std::string& what) {
  if (status != 1) throw rules::Mistake("cannot use " + what + ": " + take_error());
}

}  // namespace

std::string take_error() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* const reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "the other side ended the session";
}

std::shared_ptr<const Context> Context::for_client(const config::Tls& options) {
  auto context = std::make_shared<Context>();
  context->start(false);
  if (!options.certificate.empty()) context->load_identity(options.certificate, options.key);
  if (options.mode < config::Tls::Mode::verify_ca) return context;
  context->checks_name_ = options.mode == config::Tls::Mode::verify_full;
  SSL_CTX_set_verify(context->handle(), SSL_VERIFY_PEER, nullptr);
  if (options.authority.empty()) {
    require(SSL_CTX_set_default_verify_paths(context->handle()), "the system's certificate authorities");
  } else {
    require(SSL_CTX_load_verify_file(context->handle(), options.authority.c_str()),
            "the PEM certificates in " + options.authority);
  }
  return context;
}

std::shared_ptr<const Context> Context::for_server(const std::string& certificate, const std::string& key) {
  auto context = std::make_shared<Context>();
  context->start(true);
  context->load_identity(certificate, key);
  return context;
}

void Context::start(bool server) {
  is_server_ = server;
  handle_.reset(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  require(handle_ ? 1 : 0, "OpenSSL");
  SSL_CTX_set_min_proto_version(handle(), TLS1_2_VERSION);
  SSL_CTX_set_options(handle(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(handle(), 0);
  SSL_CTX_set_session_cache_mode(handle(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(handle(), SSL_MODE_RELEASE_BUFFERS);
  // Or OpenSSL would ask for a passphrase on the terminal.
  SSL_CTX_set_default_passwd_cb(handle(), [](char*, int, int, void*) { return 0; });
}

void Context::load_identity(const std::string& certificate, const std::string& key) const {
  const std::string& key_file = key.empty() ? certificate : key;
  require(SSL_CTX_use_certificate_chain_file(handle(), certificate.c_str()), "the PEM certificate in " + certificate);
  require(SSL_CTX_use_PrivateKey_file(handle(), key_file.c_str(), SSL_FILETYPE_PEM),
          "the unencrypted PEM key in " + key_file);
  require(SSL_CTX_check_private_key(handle()), key_file + " with " + certificate);
}

}  // namespace cistern::tls
