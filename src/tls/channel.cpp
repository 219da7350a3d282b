#include "tls/channel.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <new>
#include <utility>

namespace cistern::tls {

Channel::Channel(const Context& context, const std::string& host, Identity identity)
    : handle_(SSL_new(context.handle()), SSL_free) {
  SSL* const ssl = handle_.get();
  if (ssl == nullptr) throw std::bad_alloc();
  SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (identity == Identity::withheld) SSL_certs_clear(ssl);
  if (context.is_server()) {
    SSL_set_accept_state(ssl);
    return;
  }
  const std::unique_ptr<ASN1_OCTET_STRING, void (*)(ASN1_OCTET_STRING*)> address(a2i_IPADDRESS(host.c_str()),
                                                                                 ASN1_OCTET_STRING_free);
  if (!address) SSL_set_tlsext_host_name(ssl, host.c_str());
  if (context.checks_name()) SSL_set1_host(ssl, host.c_str());
  SSL_set_connect_state(ssl);
  std::string nothing;
  receive({}, nothing);
}

bool Channel::receive(std::string_view bytes, std::string& plain) {
  SSL* const ssl = handle_.get();
  ERR_clear_error();
  if (!bytes.empty()) BIO_write(SSL_get_rbio(ssl), bytes.data(), static_cast<int>(bytes.size()));
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  int status = 0;
  while ((status = SSL_read(ssl, record.data(), record.size())) > 0) plain.append(record.data(), status);
  const bool alive = goes_on(status);
  if (alive && !early_.empty() && established()) send(std::exchange(early_, {}));
  collect();
  return alive;
}

void Channel::send(std::string_view plain) {
  if (!established()) {
    early_.append(plain);
  } else if (!plain.empty()) {
    SSL_write(handle_.get(), plain.data(), static_cast<int>(plain.size()));
    collect();
  }
}

bool Channel::established() const { return SSL_is_init_finished(handle_.get()) == 1; }

std::string Channel::certificate_hash() const {
  SSL* const ssl = handle_.get();
  X509* const certificate = SSL_is_server(ssl) == 1 ? SSL_get_certificate(ssl) : SSL_get0_peer_certificate(ssl);
  int digest = NID_undef;
  if (certificate == nullptr || X509_get_signature_info(certificate, &digest, nullptr, nullptr, nullptr) != 1 ||
      digest == NID_undef)
    return {};
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned size = 0;
  X509_digest(certificate, EVP_get_digestbynid(digest == NID_md5 || digest == NID_sha1 ? NID_sha256 : digest),
              hash.data(), &size);
  return {hash.begin(), hash.begin() + size};
}

bool Channel::goes_on(int status) {
  const int error = SSL_get_error(handle_.get(), status);
  if (error == SSL_ERROR_WANT_READ) return true;
  if (error == SSL_ERROR_ZERO_RETURN) return false;
  error_ = take_error();
  const long verdict = SSL_get_verify_result(handle_.get());
  if (verdict != X509_V_OK && SSL_get_verify_mode(handle_.get()) != SSL_VERIFY_NONE) {
    error_.append(": ").append(X509_verify_cert_error_string(verdict));
  }
  return false;
}

void Channel::collect() {
  BIO* const written = SSL_get_wbio(handle_.get());
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(written, &bytes);
  if (size <= 0) return;
  output_.append(bytes, size);
  BIO_reset(written);
}

}  // namespace cistern::tls
