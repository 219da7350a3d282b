// Conversations that Cistern has with a server on its own, written as coroutines. They know no socket.
#pragma once

#include <coroutine>
#include <exception>
#include <functional>
#include <string>
#include <utility>

#include "session/outbox.hpp"
#include "session/transport.hpp"

namespace cistern::session {

// It starts when it is awaited, or by `Talk::start`, and fails by throwing `Refusal`.
class [[nodiscard]] Task {
 public:
  struct promise_type {  // NOLINT(readability-identifier-naming): the language names it.
    struct Return : std::suspend_always {
      static std::coroutine_handle<> await_suspend(std::coroutine_handle<promise_type> self) noexcept {
        return self.promise().caller;
      }
    };

    Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    static std::suspend_always initial_suspend() { return {}; }
    static Return final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { error = std::current_exception(); }

    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr error;
  };

  Task() = default;
  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  [[nodiscard]] bool await_ready() const { return handle_.done(); }
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> caller) {
    handle_.promise().caller = caller;
    return handle_;
  }
  void await_resume() const {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
  }

 private:
  explicit Task(std::coroutine_handle<promise_type> handle) : handle_(handle) {}

  std::coroutine_handle<promise_type> handle_;
};

class Talk {
 public:
  // How many bytes the next message has, as far as those that have arrived show.
  using Measure = std::size_t (*)(std::string_view input);

  struct Arrival {
    Talk& talk;

    [[nodiscard]] bool await_ready() const { return talk.has_message(); }
    void await_suspend(std::coroutine_handle<> reader) const { talk.reader_ = reader; }
    [[nodiscard]] std::string await_resume() const {
      if (talk.measure_(talk.input_) > max_message) throw Refusal::unreachable("it does not speak this protocol");
      std::string message = talk.input_.substr(0, talk.measure_(talk.input_));
      talk.input_.erase(0, message.size());
      return message;
    }
  };

  // Only what `server` says of the server's side is used.
  explicit Talk(Transport& server) : transport(server) {}

  void start(Task task) {
    task_ = std::move(task);
    task_.await_suspend(std::noop_coroutine()).resume();
  }
  void receive(std::string_view bytes) {
    input_.append(bytes);
    if (reader_ && has_message()) std::exchange(reader_, {}).resume();
  }
  [[nodiscard]] bool done() const { return task_.await_ready(); }
  // Throws what it failed with.
  void finish() const { task_.await_resume(); }

  // For the conversation itself.
  Arrival next(Measure measure) {
    measure_ = measure;
    return {*this};
  }
  // Bytes that came in clear must not pass for protected ones.
  void secure() {
    if (!input_.empty()) throw Refusal::unreachable("it sent data ahead of the TLS handshake");
    transport.secure_server();
  }

  Transport& transport;
  Outbox out;
  bool wants_close = false;  // It ends well when the server closes.

 private:
  static constexpr std::size_t max_message = std::size_t{1} << 20U;

  [[nodiscard]] bool has_message() const { return measure_(input_) <= input_.size() || measure_(input_) > max_message; }

  std::string input_;
  Measure measure_ = nullptr;
  std::coroutine_handle<> reader_;
  Task task_;
};

// Each protocol's conversations. Their arguments must outlive them.
struct Errands {
  // Comes first on every connection, also one for a relayed login.
  Task (*open)(Talk&);
  Task (*log_in)(Talk&, const Secret&, Line&, Welcome&);
  // Whether `restore` can give the line these settings, and otherwise just what a new login has.
  bool (*can_restore)(const Line&, const Settings* wanted);
  Task (*restore)(Talk&, const Secret&, Line&, const Settings* wanted);
  // On a connection of its own. `line` is a copy.
  Task (*cancel)(Talk&, const Secret&, Line& line);
  std::string_view goodbye;
};

extern const Errands postgres_errands;
extern const Errands mysql_errands;

// What any login to a MySQL server shows.
struct Doorplate {
  std::string version;
  std::uint64_t capabilities = 0;
  std::uint8_t collation = 0;
  std::uint16_t status = 0;
  std::uint64_t max_connect_errors = 0;
};
Task knock(Talk& talk, const Account& account, const Secret& secret, Doorplate& doorplate);

}  // namespace cistern::session
