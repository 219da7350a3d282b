#include "tests/fuzz/wire.hpp"

#include <spdlog/spdlog.h>

#include "protocol/bytes.hpp"
#include "tests/catalog/schemas.hpp"

namespace cistern::session {
namespace {

class Catalog final : public catalog::Source {
 public:
  Catalog() {
    published_->publish(std::make_shared<catalog::Schema>(
        catalog::schema_of({{.name = {"shop", "item"},
                             .columns = {{"id", "int", catalog::ValueKind::integer, true, true}, {"qty", "int"}}}})));
  }
  std::shared_ptr<const catalog::Published> watch(const std::string&) override { return published_; }
  std::shared_ptr<const catalog::Published> peek(const std::string&) override { return published_; }
  void reload(const std::string&, catalog::Change, cache::Hold) override {}
  bool await_load(const std::string&, std::function<void()>) override { return false; }
  void outlive(std::uint64_t, const std::string&, cache::Hold) override {}
  void doubt_everything() override {}

 private:
  std::shared_ptr<catalog::Published> published_ = std::make_shared<catalog::Published>();
};

struct World {
  explicit World(Engine engine) : backend{"fuzz", engine, std::chrono::seconds(30), store, versions, catalog, rules} {
    spdlog::set_level(spdlog::level::off);
    rules.replace(std::make_shared<rules::RuleSet>(std::vector{rules::Rule{.name = "everything"}}));
    logins.doorplate.set(std::make_shared<const Doorplate>(Doorplate{"8.4.0", UINT32_MAX}));
  }

  cache::Store store{std::size_t{1} << 20U, std::size_t{1} << 16U};
  cache::Versions versions;
  Catalog catalog;
  rules::RuleBook rules;
  Logins logins{[users = std::make_shared<const config::Users>()] { return users; }};
  Backend backend;
  cache::FrontCache front{store};
  observe::Recorder recorder;
  Transport transport;
  Desk desk{backend, front, recorder};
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
void play_errand(const Wire& wire, World& world, protocol::Reader& moves) {
  Line line{.profile = std::make_shared<Profile>(Account{"app", "shop"})};
  Welcome welcome;
  const Secret secret;
  Talk talk(world.transport);
  const Errands& errands = wire.engine == Engine::postgres ? postgres_errands : mysql_errands;
  talk.start(errands.log_in(talk, secret, line, welcome));
  talk.receive(moves.byte() % 2 == 0 ? wire.greeting : "");
  while (!moves.rest().empty() && !talk.done())
    talk.receive(moves.byte() % 4 == 0 ? wire.welcome : take_framed(wire, moves));
}

void move(const Wire& wire, Session& session, std::string& server_input, protocol::Reader& moves) {
  const auto from_server = [&](std::string_view bytes) {
    session.wants_server() ? session.server_sent(bytes) : void();
  };
  switch (moves.byte() % 12) {
    case 0: return session.client_sent(take_bytes(moves));
    case 1: return from_server(take_bytes(moves));
    case 2: return session.client_sent(take_framed(wire, moves));
    case 3: return from_server(take_framed(wire, moves));
    case 4: return session.client_sent(wire.query(take_bytes(moves)));
    case 5: return session.client_sent(wire.query(fuzz_statements.at(moves.byte() % fuzz_statements.size())));
    case 6:
    case 7: return session.client_sent(wire.requests[moves.byte() % wire.requests.size()]);
    case 8: return moves.byte() % 2 == 0 ? session.client_ended() : session.server_closed();
    default: return from_server(wire.answer(server_input));
  }
}

}  // namespace

std::vector<std::string> fuzz_row() {
  std::vector<std::string> values{"read committed", "1", "0", "0", "", "0", "shop", "shop", "UTF8", "on"};
  values.resize(40, "default");
  return values;
}

void play(const Wire& wire, std::string_view input) {
  static World world(wire.engine);
  world.desk.now += std::chrono::hours(1);  // Ends the last input's entries.
  protocol::Reader moves(input);
  const int start = moves.byte() % 8;
  if (start == 0) return play_errand(wire, world, moves);
  world.backend.logins = start == 1 ? &world.logins : nullptr;
  const auto make = wire.engine == Engine::postgres ? make_postgres_session : make_mysql_session;
  const std::unique_ptr<Session> session = make(world.desk, [] {}, world.transport);
  session->begin();
  if (start > 2) session->server_sent(wire.greeting);
  if (start > 3) session->client_sent(wire.client_login);
  if (start > 4) session->server_sent(wire.welcome);
  session->to_server().clear();
  for (std::string server_input; !moves.rest().empty() && !session->over();) {
    move(wire, *session, server_input, moves);
    session->tick();
    for (Outbox& outbox = session->to_server(); !outbox.empty(); outbox.consume(outbox.front().size()))
      server_input += outbox.front();
    session->to_client().clear();
    session->resume();
    world.desk.now += std::chrono::milliseconds(100);
  }
}

}  // namespace cistern::session
