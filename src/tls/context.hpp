#pragma once

#include <memory>
#include <string>

#include "config/settings.hpp"

struct ssl_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL names it.

namespace cistern::tls {

// Certificates and trust, as they were read from their files. Immutable.
class Context {
 public:
  // Each throws `rules::Mistake`.
  static std::shared_ptr<const Context> for_client(const config::Tls& options);
  static std::shared_ptr<const Context> for_server(const std::string& certificate, const std::string& key);
  // For a server. Its key is made when it is first asked for, and lasts as long as the process.
  static std::shared_ptr<const Context> self_signed();

  [[nodiscard]] ssl_ctx_st* handle() const { return handle_.get(); }
  [[nodiscard]] bool is_server() const { return is_server_; }
  [[nodiscard]] bool checks_name() const { return checks_name_; }

 private:
  void start(bool server);
  void load_identity(const std::string& certificate, const std::string& key) const;

  std::shared_ptr<ssl_ctx_st> handle_;
  bool is_server_ = false;
  bool checks_name_ = false;
};

// The oldest error of this thread's. It clears them all.
std::string take_error();

}  // namespace cistern::tls
