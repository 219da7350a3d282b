// A console connection's socket. Its calls block, on a thread that serves nothing else.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "tls/channel.hpp"

namespace cistern::admin {

// Ends a conversation.
struct Hangup {};

class Channel {
 public:
  static constexpr std::size_t max_message = std::size_t{1} << 20U;

  // It does not own the socket. Until `logged_in`, the whole conversation has ten seconds.
  explicit Channel(int descriptor);

  // Sends what was written, and waits for exactly `size` bytes. Throws `Hangup`, as do `write` and `flush`.
  std::string read(std::size_t size);
  void skip(std::size_t size);
  void write(std::string_view bytes);
  void flush();

  // What has been written so far goes in clear.
  void secure(const tls::Context& context);
  [[nodiscard]] bool is_secure() const { return tls_.has_value(); }
  // Empty without TLS.
  [[nodiscard]] std::string certificate_hash() const { return tls_ ? tls_->certificate_hash() : std::string(); }

  void logged_in() { deadline_.reset(); }

 private:
  // At least one byte, and at most `size`.
  std::string receive(std::size_t size) const;
  void transmit(std::string_view bytes) const;
  void await(short events, std::optional<std::chrono::steady_clock::time_point> deadline) const;

  int descriptor_;
  std::optional<std::chrono::steady_clock::time_point> deadline_;
  std::optional<tls::Channel> tls_;
  std::string input_;
  std::string output_;
};

}  // namespace cistern::admin
