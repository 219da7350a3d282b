#include "tls/context.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509.h>

#include <system_error>

#include "rules/mistake.hpp"

namespace cistern::tls {
namespace {

void require(int status, const std::string& what) {
  if (status != 1) throw rules::Mistake("cannot use " + what + ": " + take_error());
}

using Certificate = std::unique_ptr<X509, decltype(&X509_free)>;

Certificate sign_own_certificate(EVP_PKEY* key) {
  constexpr long day = 86'400;
  constexpr long lifetime = 3650 * day;
  Certificate certificate(X509_new(), X509_free);
  require(certificate && key != nullptr ? 1 : 0, "OpenSSL");
  X509* const raw = certificate.get();
  X509_set_version(raw, X509_VERSION_3);
  ASN1_INTEGER_set(X509_get_serialNumber(raw), 1);
  X509_gmtime_adj(X509_getm_notBefore(raw), -day);
  X509_gmtime_adj(X509_getm_notAfter(raw), lifetime);
  X509_NAME* const name = X509_get_subject_name(raw);
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, reinterpret_cast<const unsigned char*>("Cistern"), -1, -1, 0);
  X509_set_issuer_name(raw, name);
  X509_set_pubkey(raw, key);
  require(X509_sign(raw, key, EVP_sha256()) > 0 ? 1 : 0, "a self-signed certificate");
  return certificate;
}

// libpq insists on it for direct TLS. A client that offers only other protocols has come to the wrong port.
int choose_protocol(SSL* /*session*/, const unsigned char** chosen, unsigned char* size, const unsigned char* offered,
                    unsigned offered_size, void* /*argument*/) {
  static constexpr std::string_view own = "\x0apostgresql";
  unsigned char* common = nullptr;
  const int outcome = SSL_select_next_proto(&common, size, reinterpret_cast<const unsigned char*>(own.data()),
                                            own.size(), offered, offered_size);
  *chosen = common;
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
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

std::shared_ptr<const Context> Context::self_signed() {
  static const std::shared_ptr<const Context> made = [] {
    auto context = std::make_shared<Context>();
    context->start(true);
    const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
                                                                  EVP_PKEY_free);
    require(SSL_CTX_use_cert_and_key(context->handle(), sign_own_certificate(key.get()).get(), key.get(), nullptr, 1),
            "a self-signed certificate");
    return context;
  }();
  return made;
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
  if (server) SSL_CTX_set_alpn_select_cb(handle(), choose_protocol, nullptr);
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
