#pragma once

#include "catalog/failure.hpp"
#include "config/settings.hpp"

namespace cistern::catalog {

// The server that was the primary when one of the monitor's connections was opened.
class Destination {
 public:
  explicit Destination(const config::Backend& backend)
      : primary_(backend.primary),
        moves_(backend.moves),
        index_(*primary_),
        moves_then_(*moves_),
        address_(backend.host(index_)) {}

  [[nodiscard]] const config::Address& address() const { return address_; }
  void check() const {
    if (*primary_ != index_ || *moves_ != moves_then_)
      throw Failure(Failure::Kind::unreachable, "another server has taken this one's place");
  }

 private:
  std::shared_ptr<std::atomic<std::size_t>> primary_;
  std::shared_ptr<std::atomic<std::size_t>> moves_;
  std::size_t index_;
  std::size_t moves_then_;
  config::Address address_;
};

// The client libraries have no default of their own.
inline std::string authority_file(const config::Tls& tls) {
  if (tls.mode < config::Tls::Mode::verify_ca) return {};
  return tls.authority.empty() ? "/etc/ssl/certs/ca-certificates.crt" : tls.authority;
}

}  // namespace cistern::catalog
