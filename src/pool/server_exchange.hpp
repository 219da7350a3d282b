// A conversation with a server on a connection that no session has yet, such as a login. It knows no socket.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "pool/account_state.hpp"
#include "pool/internal_queries.hpp"
#include "pool/server_transport.hpp"
#include "pool/task.hpp"

namespace cistern::pool {

class ServerExchange {
 public:
  // How many bytes the next message has, as far as those that have arrived show.
  using Measure = std::size_t (*)(std::string_view input);

  struct Arrival {
    ServerExchange& exchange;

    [[nodiscard]] bool await_ready() const { return exchange.has_message(); }
    void await_suspend(std::coroutine_handle<> reader) const { exchange.reader_ = reader; }
    [[nodiscard]] std::string await_resume() const {
      if (exchange.measure_(exchange.input_) > max_message)
        throw Refusal::unreachable("it does not speak this protocol");
      std::string message = exchange.input_.substr(0, exchange.measure_(exchange.input_));
      exchange.input_.erase(0, message.size());
      return message;
    }
  };

  ServerExchange(ServerTransport& server, std::function<void(std::string_view)> output, stats::AddedStatements& counts)
      : transport(server), send(std::move(output)), queries(counts) {}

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

  // For the task itself.
  Arrival next(Measure measure) {
    measure_ = measure;
    return {*this};
  }
  // Bytes that came in clear must not pass for protected ones.
  void secure() {
    if (!input_.empty()) throw Refusal::unreachable("it sent data ahead of the TLS handshake");
    transport.secure_server();
  }

  ServerTransport& transport;
  const std::function<void(std::string_view)> send;
  InternalQueries queries;
  bool wants_close = false;  // It ends well when the server closes.

 private:
  static constexpr std::size_t max_message = std::size_t{1} << 20U;

  [[nodiscard]] bool has_message() const { return measure_(input_) <= input_.size() || measure_(input_) > max_message; }

  std::string input_;
  Measure measure_ = nullptr;
  std::coroutine_handle<> reader_;
  Task task_;
};

}  // namespace cistern::pool
