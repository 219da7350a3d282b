#include "net/trial_login.hpp"

#include <array>
#include <boost/asio/write.hpp>

#include "net/dial.hpp"
#include "net/server_link.hpp"

namespace cistern::net {
namespace {

using policy::Refusal;

class TrialLink final : public pool::ServerTransport {
 public:
  explicit TrialLink(const config::Backend& backend) : backend_(backend), address_(backend.host(*backend.primary)) {
    dial(context_, address_, [this](ErrorCode error, Socket socket) {
      if (error) throw Refusal::unreachable(error.message());
      socket_ = std::move(socket);
    });
    context_.run();
  }

  // Throws `Refusal`.
  void run(const std::function<pool::Task(pool::ServerExchange&)>& task) {
    stats::AddedStatements sent;
    pool::ServerExchange exchange(*this, [this](std::string_view bytes) { send(bytes); }, sent);
    exchange.start(task(exchange));
    while (!exchange.done()) exchange.receive(receive());
    exchange.finish();
  }

  void send(std::string_view bytes) {
    if (tls_) tls_->send(bytes);
    ErrorCode ignored;  // The next read reports it.
    asio::write(socket_, asio::buffer(tls_ ? std::exchange(tls_->output(), {}) : std::string(bytes)), ignored);
  }

  [[nodiscard]] pool::TlsDemand server_tls() const override { return tls_demand(backend_.tls, server_security()); }
  [[nodiscard]] pool::Security server_security() const override { return {tls_.has_value(), !address_.path.empty()}; }
  [[nodiscard]] std::string server_binding() const override { return tls_ ? tls_->certificate_hash() : std::string(); }
  void secure_server() override { tls_.emplace(*tls::Context::for_client(backend_.tls), address_.host); }

 private:
  std::string receive() {
    constexpr std::chrono::seconds timeout{10};
    std::optional<std::string> bytes;
    socket_.async_read_some(asio::buffer(buffer_),
                            [&](ErrorCode, std::size_t size) { bytes.emplace(buffer_.data(), size); });
    context_.restart();
    context_.run_for(timeout);
    if (!bytes || bytes->empty()) throw Refusal::unreachable(bytes ? "it closed the connection" : "no answer in time");
    if (!tls_) return *bytes;
    std::string plain;
    if (!tls_->receive(*bytes, plain) && plain.empty()) throw Refusal::unreachable("TLS: " + tls_->error());
    send({});
    return plain;
  }

  const config::Backend& backend_;
  const config::Address& address_;
  asio::io_context context_;
  Socket socket_{context_.get_executor()};
  std::optional<tls::Channel> tls_;
  std::array<char, 4096> buffer_{};
};

}  // namespace

std::optional<Refusal> try_login(const config::Backend& backend, const policy::Account& account,
                                 const pool::Secret& secret) {
  const pool::Exchanges& exchanges = pool::exchanges_of(backend.engine);
  pool::PooledConnection connection{.account_state = std::make_shared<pool::AccountState>(account)};
  pool::LoginResult result;
  try {
    TrialLink link(backend);
    link.run(exchanges.open);
    link.run([&](pool::ServerExchange& exchange) { return exchanges.log_in(exchange, secret, connection, result); });
    link.send(exchanges.goodbye);
  } catch (const Refusal& refusal) {
    return refusal;
  }
  return std::nullopt;
}

}  // namespace cistern::net
