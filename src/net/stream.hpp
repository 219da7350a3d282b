#pragma once

#include <chrono>
#include <memory>

#include "net/driver.hpp"
#include "session/outbox.hpp"
#include "session/transport.hpp"
#include "tls/channel.hpp"

namespace cistern::net {

// A socket that may turn to TLS. A subclass takes what arrives, and says whether it wants more.
class Stream : public Port {
 public:
  explicit Stream(Driver& driver) : driver_(driver) {}

  // Writes what the socket takes now. Returns false if the peer is gone.
  bool write(session::Outbox& outbox);
  // Starts or stops reading, as `wants_bytes` says.
  void read();
  // Returns whether the kernel has all that was written.
  bool flush();
  // Only after `flush` has returned true.
  void end_output();
  // What `clear` holds is sent first, as it is. `early` are the peer's first bytes.
  void start_tls(std::unique_ptr<tls::Channel> channel, session::Outbox& clear, std::string_view early = {});

  [[nodiscard]] bool is_open() const { return state.descriptor >= 0; }
  // Closing now could not cost the peer anything that it has been sent.
  [[nodiscard]] bool is_delivered() const;
  // The peer will send no more, though some of what it has sent may be unread.
  [[nodiscard]] bool peer_hung_up() const;
  [[nodiscard]] bool input_ended() const { return input_ended_; }
  [[nodiscard]] bool has_failed_handshake() const { return tls_ && input_ended_ && !tls_->established(); }
  [[nodiscard]] pool::Security security() const { return {tls_ != nullptr, is_local_}; }
  [[nodiscard]] std::string binding() const { return tls_ ? tls_->certificate_hash() : std::string(); }

 protected:
  // A socket that is new, or on its way to another thread.
  struct DetachedSocket {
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
  // Closes it at once, in whatever state it is.
  virtual void abandon() = 0;
  // Runs an event. If memory runs out, only this connection ends.
  void guard(const auto& event) {
    try {
      event();
    } catch (const std::bad_alloc&) {
      end_for_lack_of_memory();
    }
  }

  template <typename Self>
  std::shared_ptr<Self> self() {
    return std::static_pointer_cast<Self>(shared_from_this());
  }
  // The result has no descriptor if bytes are still waiting to be sent.
  DetachedSocket pack();
  void adopt(DetachedSocket detached);
  // Call a few times a second.
  void watch_window(std::chrono::steady_clock::time_point now);
  void close_socket() { driver_.close(*this); }
  // `HOST:PORT`, or "local" for a Unix socket.
  [[nodiscard]] std::string peer_name() const;

 private:
  void on_input(std::string_view bytes, int error) override;
  void on_room() override {
    guard([this] { advance(); });
  }
  void take_input(std::string_view bytes, int error);
  void end_for_lack_of_memory();
  // Returns false at the end of a TLS session.
  bool deliver(std::string_view bytes);

  Driver& driver_;
  std::unique_ptr<tls::Channel> tls_;
  std::string early_;
  std::chrono::steady_clock::time_point next_window_check_;
  bool has_written_ = false;  // Since the last check of the window.
  bool has_closed_window_ = false;
  bool is_local_ = false;
  bool output_ended_ = false;
  bool input_ended_ = false;
};

}  // namespace cistern::net
