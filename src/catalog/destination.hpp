#pragma once

#include "catalog/failure.hpp"
#include "config/settings.hpp"

namespace cistern::catalog {

// The host that was writable when one of the monitor's connections was opened.
class Destination {
 public:
  explicit Destination(const config::Backend& backend)
      : primary_(backend.primary), index_(*primary_), address_(backend.host(index_)) {}

  [[nodiscard]] const config::Address& address() const { return address_; }
  void check() const {
    if (*primary_ != index_) throw Failure(Failure::Kind::unreachable, "another host has become the writable one");
  }

 private:
  std::shared_ptr<std::atomic<std::size_t>> primary_;
  std::size_t index_;
  config::Address address_;
};

// The client libraries have no default of their own.
inline std::string authority_file(const config::Tls& tls) {
  if (tls.mode < config::Tls::Mode::verify_ca) return {};
  return tls.authority.empty() ? "/etc/ssl/certs/ca-certificates.crt" : tls.authority;
}

}  // namespace cistern::catalog
