#include "tests/fuzz/wire.hpp"

#include <spdlog/spdlog.h>

#include "protocol/bytes.hpp"
#include "protocol/mysql/packets.hpp"
#include "tests/catalog/proofs.hpp"
#include "tests/catalog/schemas.hpp"
#include "tests/fuzz/client.hpp"
#include "tests/fuzz/one_connection.hpp"

namespace cistern::session {
namespace {

class Catalog final : public catalog::Source {
 public:
  Catalog() {
    published_->publish(std::make_shared<catalog::Schema>(
        catalog::schema_of({{.name = {"shop", "item"},
                             .columns = {{"id", "int", catalog::ValueKind::integer, true, true}, {"qty", "int"}}}})));
    catalog::prove_for_good(*published_, fuzz_row().back());
  }
  std::shared_ptr<const catalog::Published> watch(const std::string&) override { return published_; }
  std::shared_ptr<const catalog::Published> peek(const std::string&) override { return published_; }
  void reload(const std::string&, invalidation::SchemaChange, invalidation::Hold) override {}
  bool await_load(const std::string&, std::function<void()>) override { return false; }
  void outlive(std::uint64_t, const std::string&, invalidation::Hold) override {}
  void outlive_running(invalidation::Hold) override {}
  void doubt_everything() override {}

 private:
  std::shared_ptr<catalog::Published> published_ = std::make_shared<catalog::Published>();
};

std::shared_ptr<const config::Users> the_user() {
  static const auto users = std::make_shared<const config::Users>(
      config::Users{{{Client::user,
                      {Client::password, protocol::postgres::ScramVerifier::from_password(Client::password, "salt", 1),
                       protocol::mysql::PasswordHashes::from_password(Client::password)}}}});
  return users;
}

struct World {
  explicit World(Engine engine) : backend{"fuzz", engine, std::chrono::seconds(30), store, versions, catalog, rules} {
    spdlog::set_level(spdlog::level::off);
    rules.replace(std::make_shared<rules::RuleSet>(std::vector{rules::Rule{.name = "everything"}}));
    logins.server_info.set(std::make_shared<const pool::ServerInfo>(pool::ServerInfo{"8.4.0", UINT32_MAX}));
  }

  cache::Store store{std::size_t{1} << 20U, std::size_t{1} << 16U};
  invalidation::Versions versions;
  Catalog catalog;
  rules::RuleBook rules;
  pool::FileDirectory directory{the_user};
  pool::Logins logins{directory};
  policy::Backend backend;
  cache::FrontCache front{store};
  stats::Recorder recorder;
  policy::WorkerContext worker{backend, front, recorder};
};

std::string_view take_bytes(protocol::Reader& moves) {
  const std::size_t size = moves.byte();
  return moves.bytes(std::min(size, moves.rest().size()));
}

std::string take_framed(const Wire& wire, protocol::Reader& moves) {
  const std::uint8_t head = moves.byte();
  return wire.frame(head, take_bytes(moves));
}

// The server's side of a login of Cistern's own.
void play_own_login(const Wire& wire, protocol::Reader& moves) {
  pool::PooledConnection connection{.account_state =
                                        std::make_shared<pool::AccountState>(pool::Account{"app", "shop"})};
  pool::LoginResult login;
  const pool::Secret secret;
  pool::ServerTransport transport;
  stats::AddedStatements sent;
  pool::ServerExchange exchange(transport, [](std::string_view) {}, sent);
  const pool::Exchanges& exchanges = wire.engine == Engine::postgres ? pool::postgres_exchanges : pool::mysql_exchanges;
  exchange.start(exchanges.log_in(exchange, secret, connection, login));
  exchange.receive(moves.byte() % 2 == 0 ? wire.greeting : "");
  while (!moves.rest().empty() && !exchange.done())
    exchange.receive(moves.byte() % 4 == 0 ? wire.login_ok : take_framed(wire, moves));
}

// A session, and the server behind it.
class Player {
 public:
  Player(const Wire& wire, World& world, pool::Logins* logins)
      : wire_(wire),
        worker_(world.worker),
        pool_(world.versions,
              {.flavour = wire.engine == Engine::postgres ? pool::Flavour::postgres : pool::Flavour::mysql,
               .status = protocol::mysql::status::autocommit,
               .state = fuzz_row()}),
        session_(worker_, [] {}, pool_, logins) {
    session_.begin();
  }

  // Plays so many of its three steps.
  void relay_login(int steps) {
    if (steps > 0) session_.server_sent(wire_.greeting);
    if (steps > 1) session_.client_sent(wire_.client_login);
    if (steps > 2) session_.server_sent(wire_.login_ok);
    session_.to_server().clear();
  }

  void log_in() {
    int rounds = 0;
    for (Client client(wire_.engine); !session_.logged_in();) {
      pool_.answer(session_, false);
      const std::string answer = client.answer(drain(session_.to_client()));
      session_.client_sent(answer);
      if (++rounds > 10) std::abort();  // The target would test nothing past the login.
    }
  }

  void play(protocol::Reader& moves) {
    while (!moves.rest().empty() && !session_.over()) {
      move(moves);
      session_.tick();
      server_input_ += drain(session_.to_server());
      session_.to_client().clear();
      session_.resume();
      worker_.now += std::chrono::milliseconds(100);
    }
  }

 private:
  [[nodiscard]] bool has_server() const { return session_.wants_server() || pool_.is_checked_out(); }

  void from_server(std::string_view bytes) {
    if (has_server()) session_.server_sent(bytes);
  }

  void close_server() {
    if (!has_server()) return;
    pool_.break_connection();
    server_input_.clear();
    session_.server_closed();
  }

  void move(protocol::Reader& moves) {
    Session& session = session_;
    switch (moves.byte() % 14) {
      case 0: return session.client_sent(take_bytes(moves));
      case 1: return from_server(take_bytes(moves));
      case 2: return session.client_sent(take_framed(wire_, moves));
      case 3: return from_server(take_framed(wire_, moves));
      case 4: return session.client_sent(wire_.query(take_bytes(moves)));
      case 5: return session.client_sent(wire_.query(fuzz_statements.at(moves.byte() % fuzz_statements.size())));
      case 6:
      case 7: return session.client_sent(wire_.requests[moves.byte() % wire_.requests.size()]);
      case 8: return moves.byte() % 2 == 0 ? session.client_ended() : close_server();
      case 9:
      case 10: return pool_.answer(session, moves.byte() % 4 == 0);
      default: return from_server(wire_.answer(server_input_));
    }
  }

  const Wire& wire_;
  policy::WorkerContext& worker_;
  OneConnection pool_;
  Session session_;
  std::string server_input_;
};

}  // namespace

std::vector<std::string> fuzz_row() {
  std::vector<std::string> values{"read committed", "1", "0", "0", "", "0", "shop", "shop", "UTF8", "on"};
  values.resize(40, "default");
  return values;
}

void play(const Wire& wire, std::string_view input) {
  static World world(wire.engine);
  world.worker.now += std::chrono::hours(1);  // Ends the last input's entries.
  protocol::Reader moves(input);
  const int start = moves.byte() % 12;
  if (start == 0) return play_own_login(wire, moves);
  const bool pooled = start > 6;
  Player player(wire, world, pooled ? &world.logins : nullptr);
  if (!pooled) player.relay_login(start - 1);
  if (start > 7) player.log_in();
  player.play(moves);
}

}  // namespace cistern::session
