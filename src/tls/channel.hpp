#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "tls/context.hpp"

struct ssl_st;  // NOLINT(readability-identifier-naming): OpenSSL names it.

namespace cistern::tls {

// One TLS session, with no socket: bytes go in and come out. So a record costs the same system calls as plain text.
class Channel {
 public:
  // The context's certificate, if it has one.
  enum class Identity : std::uint8_t { presented, withheld };

  // `host` is the server's name or address, for a client.
  explicit Channel(const Context& context, const std::string& host = {}, Identity identity = Identity::presented);

  // Appends what these bytes decrypt to. Returns false once the session has failed or been closed.
  bool receive(std::string_view bytes, std::string& plain);
  // Before the handshake has ended, this keeps the bytes.
  void send(std::string_view plain);
  // What is to be written to the socket. The caller erases what it has written.
  std::string& output() { return output_; }

  [[nodiscard]] bool established() const;
  // Empty after an orderly close.
  [[nodiscard]] const std::string& error() const { return error_; }
  // Of the server's certificate, for SCRAM's channel binding.
  [[nodiscard]] std::string certificate_hash() const;

 private:
  bool goes_on(int status);
  void collect();

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> handle_;
  std::string early_;
  std::string output_;
  std::string error_;
};

}  // namespace cistern::tls
