#pragma once

#include <optional>

#include "config/users.hpp"
#include "config/watched.hpp"
#include "tls/context.hpp"

namespace cistern::app {

// The users file and the certificate for clients, where they are given.
struct Secrets {
  // Throws `rules::Mistake`.
  explicit Secrets(const config::Settings& settings) {
    if (settings.users) {
      users.emplace(
          "users", std::vector{*settings.users},
          [&settings] { return std::make_shared<const config::Users>(config::load_users(*settings.users)); },
          config::password_files);
    }
    if (settings.tls_cert) {
      const std::filesystem::path key = settings.tls_key.value_or(*settings.tls_cert);
      certificate.emplace("certificates for clients", std::vector{*settings.tls_cert, key},
                          [&settings, key] { return tls::Context::for_server(*settings.tls_cert, key); });
    }
  }

  std::optional<config::Watched<config::Users>> users;
  std::optional<config::Watched<tls::Context>> certificate;
};

}  // namespace cistern::app
