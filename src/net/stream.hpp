#pragma once

#include <array>
#include <memory>
#include <span>

#include "net/socket.hpp"
#include "session/outbox.hpp"
#include "session/transport.hpp"
#include "tls/channel.hpp"

namespace cistern::net {

// A socket that may turn to TLS. A subclass takes what arrives, and says whether it wants more.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  // `spare` is the thread's own buffer, for what does not fit this one's.
  Stream(Socket socket, std::span<char> spare) : socket_(std::move(socket)), spare_(spare) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  // Writes what the socket takes now. Returns false if the peer is gone.
  bool write(session::Outbox& outbox);
  // Starts a read, unless one is under way or no bytes are wanted.
  void read();
  // Once all has been written.
  void end_output();
  // What `clear` holds is sent first, as it is. `early` are the peer's first bytes.
  void start_tls(const tls::Context& context, const std::string& host, session::Outbox& clear,
                 std::string_view early = {});

  [[nodiscard]] bool is_open() const { return socket_.is_open(); }
  [[nodiscard]] bool flushed() const { return !tls_ || tls_->output().empty(); }
  [[nodiscard]] session::Transport::Security security() const { return {tls_ != nullptr, is_local_}; }
  [[nodiscard]] std::string binding() const { return tls_ ? tls_->certificate_hash() : std::string(); }

 protected:
  // A stream on its way to another thread.
  struct Parcel {
    int descriptor = -1;
    bool is_local = false;
    std::unique_ptr<tls::Channel> tls;
  };

  [[nodiscard]] virtual bool wants_bytes() const = 0;
  virtual void on_bytes(std::string_view bytes) = 0;
  // `cause` is empty if the peer closed in good order.
  virtual void on_end(const std::string& cause) = 0;
  // Follows every event.
  virtual void advance() = 0;

  template <typename Self>
  std::shared_ptr<Self> self() {
    return std::static_pointer_cast<Self>(shared_from_this());
  }
  void adopt(Socket socket);
  Parcel pack();
  void unpack(Parcel parcel);
  void close_socket();
  Socket& socket() { return socket_; }

 private:
  void on_read(ErrorCode error, std::size_t size);
  // Returns false at the end of a TLS session.
  bool deliver(std::string_view bytes);
  std::size_t write_some(std::string_view bytes, bool& alive);

  Socket socket_;
  std::span<char> spare_;
  std::unique_ptr<tls::Channel> tls_;
  std::string early_;
  bool is_local_ = false;
  bool reading_ = false;
  bool awaiting_room_ = false;
  bool output_ended_ = false;
  bool input_ended_ = false;
  // Only an operation that waits needs a buffer of its own.
  std::array<char, 1024> buffer_{};
};

}  // namespace cistern::net
