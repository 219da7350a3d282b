// By io_uring: one system call sends a turn's replies, waits, and receives the next requests. It needs Linux 6.1.
#include <liburing.h>
#include <poll.h>

#include <array>
#include <atomic>
#include <bit>
#include <span>
#include <utility>

#include "net/driver.hpp"

#ifdef CISTERN_THREAD_SANITIZER
#include <sanitizer/linux_syscall_hooks.h>
#endif

namespace cistern::net {
namespace {

constexpr unsigned queue_size = 256;
constexpr unsigned buffer_count = 256;
// The odd size spreads the buffers' first bytes over the processor's cache.
constexpr std::size_t buffer_size = 4096 + 192;
constexpr std::size_t most_staged = std::size_t{64} << 10U;
// A send that finds no room is noticed only with the next event, so one that may well is made directly.
constexpr std::size_t most_queued = 4096;

// Bits of `armed`. The first two also tag an operation, in the low bits of its port's address.
constexpr std::uint8_t receiving = 1;
constexpr std::uint8_t polling = 2;
constexpr std::uint8_t cancelled_shift = 2;
constexpr std::uint64_t sending = 3;  // With its place among the turn's sends.
constexpr std::uint64_t tag_mask = 3;

class RingDriver final : public Driver {
 public:
  RingDriver() = default;
  RingDriver(const RingDriver&) = delete;
  RingDriver& operator=(const RingDriver&) = delete;
  // Every port has been closed.
  ~RingDriver() override {
    if (!open_) return;
    while (!is_idle()) turn(true);
    io_uring_submit(&ring_);
    io_uring_queue_exit(&ring_);
  }

  bool open() {
    open_ = io_uring_queue_init(queue_size, &ring_,
                                IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL) == 0;
    io_uring_buf_reg registration{.ring_addr = std::bit_cast<std::uint64_t>(free_buffers_.data()),
                                  .ring_entries = buffer_count};
    if (!open_ || io_uring_register_buf_ring(&ring_, &registration, 0) != 0) return false;
    io_uring_register_ring_fd(&ring_);
    for (unsigned id = 0; id < buffer_count; ++id) offer_buffer(id);
    return true;
  }

  std::size_t send(Port& port, std::string_view bytes) override {
    Port::State& state = port.state;
    if (bytes.size() + (state.staged != 0 ? sends_[state.staged - 1].bytes.size() : 0) > most_staged) {
      flush(port);
      return state.blocked || state.broken ? 0 : send_now(port, bytes);
    }
    if (state.staged == 0) {
      if (send_count_ == sends_.size()) sends_.emplace_back();
      state.staged = ++send_count_;
      sends_[state.staged - 1].port = &port;
      sends_[state.staged - 1].bytes.clear();
      // Mostly it is being read, and is kept alive by that.
      if (!state.self) sends_[state.staged - 1].owner = port.shared_from_this();
    }
    sends_[state.staged - 1].bytes.append(bytes);
    return bytes.size();
  }

  void flush(Port& port) override {
    if (port.state.staged == 0) return;
    Send& send = sends_[std::exchange(port.state.staged, 0) - 1];
    port.state.unsent = send.bytes.substr(send_now(port, send.bytes));
    send.port = nullptr;
    if (send.bytes.capacity() > most_queued) std::string().swap(send.bytes);
  }

 private:
  struct Send {
    Port* port = nullptr;  // Null once it has been flushed.
    std::shared_ptr<Port> owner;
    std::string bytes;
  };
  struct Completion {
    std::uint64_t tag;
    int result;
    unsigned flags;
  };

  void deliver_events(bool may_wait) override {
    unsigned unanswered = queue_sends();
    if (may_wait && failed_.empty()) {
      io_uring_submit_and_wait(&ring_, std::min(unanswered + 1, queue_size));
    } else {
      io_uring_submit_and_get_events(&ring_);
    }
    io_uring_cqe* completion = nullptr;
    // Every send is accounted for before any port hears of anything, and may send more.
    completions_.clear();
    while (unanswered > 0 || io_uring_cq_ready(&ring_) > 0) {
      if (io_uring_cq_ready(&ring_) == 0) io_uring_submit(&ring_);
      if (io_uring_wait_cqe(&ring_, &completion) != 0) continue;
      if ((completion->user_data & tag_mask) == sending) {
        on_sent(sends_[completion->user_data >> 2U], completion->res);
        --unanswered;
      } else if (completion->user_data != 0) {
        completions_.push_back({completion->user_data, completion->res, completion->flags});
      }
      io_uring_cqe_seen(&ring_, completion);
    }
    for (Send& send : std::span(sends_).first(std::exchange(send_count_, 0))) send.owner.reset();
    for (const std::shared_ptr<Port>& port : std::exchange(failed_, {})) {
      if (port->state.descriptor >= 0) port->on_room();
    }
    for (const Completion& each : completions_) deliver(each);
  }

  unsigned queue_sends() {
    unsigned count = 0;
    for (std::uint64_t index = 0; index < send_count_; ++index) {
      Send& send = sends_[index];
      Port* const port = send.port;
      if (port == nullptr) continue;
      if (send.bytes.size() > most_queued || port->state.was_blocked) {
        flush(*port);
        if (port->state.broken) failed_.push_back(port->shared_from_this());
        continue;
      }
      io_uring_sqe* const entry = next_entry();
      io_uring_prep_send(entry, port->state.descriptor, send.bytes.data(), send.bytes.size(),
                         MSG_DONTWAIT | MSG_NOSIGNAL);
      entry->user_data = (index << 2U) | sending;
      ++count;
    }
    return count;
  }

  void on_sent(const Send& send, int result) {
    Port& port = *send.port;
    port.state.staged = 0;
    if (std::cmp_equal(result, send.bytes.size())) return;
    port.state.unsent = send.bytes.substr(note_sent(port, result, send.bytes.size()));
    if (port.state.broken) failed_.push_back(port.shared_from_this());
  }

  void deliver(const Completion& completion) {
    Port& port = *std::bit_cast<Port*>(completion.tag & ~tag_mask);
    const auto operation = static_cast<unsigned>(completion.tag & tag_mask);
    const bool is_last = (completion.flags & IORING_CQE_F_MORE) == 0;
    const bool has_buffer = (completion.flags & IORING_CQE_F_BUFFER) != 0;
    const unsigned id = completion.flags >> IORING_CQE_BUFFER_SHIFT;
    if (port.state.descriptor < 0 || completion.result == -ECANCELED) {
      // No caller waits for this operation.
    } else if (operation == polling) {
      found_room(port);
    } else if (completion.result != -ENOBUFS) {
      port.on_input({buffer(id), static_cast<std::size_t>(std::max(completion.result, 0))},
                    std::max(-completion.result, 0));
    } else if (port.state.wants_input) {
      receive_now(port);
    }
    if (has_buffer) offer_buffer(id);
    if (!is_last) return;
    if (port.state.staged != 0) sends_[port.state.staged - 1].owner = port.state.self;
    set_armed(port, port.state.armed & ~(operation | (operation << cancelled_shift)));
    watch(port);
  }

  void watch(Port& port) override {
    follow(port, receiving, port.state.wants_input);
    follow(port, polling, port.state.blocked);
  }

  void follow(Port& port, std::uint8_t operation, bool wanted) {
    const std::uint8_t armed = port.state.armed;
    const auto cancelled = static_cast<std::uint8_t>(operation << cancelled_shift);
    if (wanted == ((armed & operation) != 0) || (armed & cancelled) != 0) return;
    const std::uint64_t tag = std::bit_cast<std::uint64_t>(&port) | operation;
    io_uring_sqe* const entry = next_entry();
    if (!wanted) {
      io_uring_prep_cancel64(entry, tag, 0);
    } else if (operation == polling) {
      io_uring_prep_poll_add(entry, port.state.descriptor, POLLOUT);
    } else {
      io_uring_prep_recv_multishot(entry, port.state.descriptor, nullptr, 0, 0);
      entry->flags |= IOSQE_BUFFER_SELECT;
    }
    entry->user_data = wanted ? tag : 0;
    set_armed(port, armed | (wanted ? operation : cancelled));
  }

  void settle() override { io_uring_submit(&ring_); }

  // In its turn, or an operation that is still queued could reach another socket with the same number.
  void close_descriptor(int descriptor) override {
#ifdef CISTERN_THREAD_SANITIZER
    // It cannot see the ring close a descriptor, and would report the next use of that number.
    __sanitizer_syscall_pre_close(descriptor);
#endif
    io_uring_sqe* const entry = next_entry();
    io_uring_prep_close(entry, descriptor);
    entry->user_data = 0;
  }

  io_uring_sqe* next_entry() {
    while (io_uring_sq_space_left(&ring_) == 0) io_uring_submit(&ring_);
    return io_uring_get_sqe(&ring_);
  }

  char* buffer(unsigned id) { return buffers_->at(id).data(); }

  // liburing's own function misplaces the entry in C++, where an empty struct has a size.
  void offer_buffer(unsigned id) {
    io_uring_buf& slot = free_buffers_.at(offered_++ % buffer_count);
    slot.addr = std::bit_cast<std::uint64_t>(buffer(id));
    slot.len = buffer_size;
    slot.bid = id;
    std::atomic_ref(free_buffers_.front().resv).store(offered_, std::memory_order_release);
  }

  using Buffers = std::array<std::array<char, buffer_size>, buffer_count>;

  alignas(65'536) std::array<io_uring_buf, buffer_count> free_buffers_{};  // At the start of a page of any size.
  std::uint16_t offered_ = 0;
  std::unique_ptr<Buffers> buffers_ = std::make_unique_for_overwrite<Buffers>();
  io_uring ring_{};
  bool open_ = false;
  std::vector<Send> sends_;
  std::uint32_t send_count_ = 0;
  std::vector<Completion> completions_;
  std::vector<std::shared_ptr<Port>> failed_;
};

}  // namespace

std::unique_ptr<Driver> make_ring_driver() {
  auto driver = std::make_unique<RingDriver>();
  return driver->open() ? std::move(driver) : nullptr;
}

}  // namespace cistern::net
