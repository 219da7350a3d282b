#include "tests/model/world.hpp"

#include <spdlog/spdlog.h>

#include "tests/catalog/proofs.hpp"
#include "tests/catalog/schemas.hpp"

namespace cistern::model {
namespace {

std::string drain(session::Outbox& outbox) {
  std::string bytes;
  for (; !outbox.empty(); outbox.consume(outbox.front().size())) bytes += outbox.front();
  return bytes;
}

std::shared_ptr<const config::Users> usual_users() {
  static const config::User user{password, protocol::postgres::ScramVerifier::from_password(password, "salt", 1),
                                 protocol::mysql::PasswordHashes::from_password(password)};
  static const auto users = std::make_shared<const config::Users>(config::Users{{{"app", user}, {"reader", user}}});
  return users;
}

}  // namespace

std::string describe(const Setup& setup) {
  const std::string mysql = setup.is_mariadb ? "MariaDB" : "MySQL";
  return (setup.engine == Engine::postgres ? "PostgreSQL" : mysql) + (setup.pool_size > 0 ? ", pooled" : ", relayed");
}

std::vector<Setup> every_setup(std::size_t pool_size, const rules::Rule& rule) {
  return {{Engine::postgres, 0, rule},
          {Engine::postgres, pool_size, rule},
          {Engine::mysql, 0, rule},
          {Engine::mysql, pool_size, rule}};
}

bool Thread::run_one() {
  if (tasks.empty()) return false;
  const std::function<void()> task = std::move(tasks.front());
  tasks.pop_front();
  task();
  return true;
}

Link::Link(World& of) : world(of), server(make_server(of.database)), connection{.opened = of.versions.now()} {}

Link::~Link() { world.catalog.orphans.erase(server->sql.id); }

void Link::converse(const std::function<pool::Task(pool::ServerExchange&)>& start) const {
  pool::ServerTransport plain;
  pool::ServerExchange exchange(
      plain, [this](std::string_view bytes) { server->input.append(bytes); }, world.recorder.added());
  exchange.start(start(exchange));
  while (!exchange.done() && (server->step() || !server->output.empty()))
    exchange.receive(std::exchange(server->output, {}));
  if (exchange.done()) return exchange.finish();
  if (!exchange.wants_close || !server->has_closed) throw policy::Refusal::unreachable("the exchange is stuck");
}

Thread& Link::worker() const { return world.thread; }

bool Link::is_usable() const {
  return !server->has_closed && world.versions.unstamped_since(invalidation::all_definitions, connection.opened);
}

bool Link::can_restore(const policy::Settings* wanted) const {
  return world.exchanges().can_restore(connection, wanted);
}

World::World(const Setup& setup)
    : LoneBackend(setup.engine), database{setup.engine, setup.is_mariadb, setup.repeatable_read}, users(usual_users()) {
  spdlog::set_level(spdlog::level::off);
  worker.now = cache::Instant(std::chrono::hours(1));
  rules.replace(std::make_shared<rules::RuleSet>(std::vector{setup.rule}));
  if (setup.pool_size > 0)
    pool =
        std::make_shared<Pool>(Pool::Size{setup.pool_size}, std::make_shared<pool::Quota>(pool::Quota::Caps()), "shop");
  auto schema = std::make_shared<catalog::Schema>(catalog::schema_of(
      {{.name = {"shop", "item"},
        .id = invalidation::table_id("shop", "shop", "item"),
        .columns = {{"id", "int", catalog::ValueKind::integer, true, true}, {"qty", "int"}, {"doubtful", "int"}}}}));
  schema->privilege_eras = {{.from = 0, .until = UINT64_MAX, .privileges = 1}};
  schema->tells_transaction_ids = true;
  schema->variables = std::make_shared<std::set<std::string, std::less<>>>(
      std::set<std::string, std::less<>>{"autocommit", "sql_mode", "time_zone"});
  catalog.published->publish(std::move(schema));
  catalog::prove_for_good(*catalog.published, "default");
}

World::~World() {
  if (pool) pool->close();
  while (thread.run_one()) {
  }
}

void World::change_schema(const std::function<void(catalog::Schema&)>& edit) {
  auto schema = std::make_shared<catalog::Schema>(*catalog.published->schema());
  edit(*schema);
  catalog.published->publish(std::move(schema));
}

policy::RefreshResult World::run_in_background(const policy::RefreshRequest& request) {
  Client client(*this, Client::Start::unstarted);
  client.is_background_ = true;
  client.session->begin_background(request, true);
  client.collect();
  client.settle();
  return client.refresh_result;
}

// It does what `net::Checkout` does, but at once.
class Client::Claim final : public Pool::Claim {
 public:
  Claim(Client& client, const pool::CheckoutRequest& wanted)
      : Pool::Claim(client.world_.thread, wanted), client_(client), world_(client.world_) {}

  void grant(std::shared_ptr<Link> link, std::shared_ptr<Pool::Slot> slot) override {
    if (abandoned) return link ? world_.pool->give_back(link) : void();
    const std::shared_ptr<Claim> self = std::exchange(client_.claim_, nullptr);
    try {
      client_.link_ = prepare(std::move(link), std::move(slot));
      client_.session->checked_out(client_.link_->connection);
    } catch (const policy::Refusal& refusal) {
      client_.session->checkout_refused(refusal);
    }
    client_.collect();
  }

 private:
  std::shared_ptr<Link> prepare(std::shared_ptr<Link> link, std::shared_ptr<Pool::Slot> slot) {
    if (world_.refusal) throw policy::Refusal(*world_.refusal);
    const policy::Settings* const wanted = request.settings.get();
    if (link &&
        (!link->is_usable() || link->connection.account_state != request.account_state || !link->can_restore(wanted)))
      slot = std::exchange(link, nullptr)->slot;
    if (!link) link = log_in(std::move(slot));
    if (!pool::same(link->connection.settings, request.settings)) {
      link->converse([&](pool::ServerExchange& exchange) {
        return world_.exchanges().restore(exchange, *request.secret, link->connection, wanted);
      });
    }
    return link;
  }

  std::shared_ptr<Link> log_in(std::shared_ptr<Pool::Slot> slot) {
    auto link = std::make_shared<Link>(world_);
    link->slot = std::move(slot);
    link->connection.account_state = request.account_state;
    const auto login = std::make_shared<pool::LoginResult>(pool::LoginResult{link->connection.opened});
    link->converse(world_.exchanges().open);
    link->converse([&](pool::ServerExchange& exchange) {
      return world_.exchanges().log_in(exchange, *request.secret, link->connection, *login);
    });
    request.account_state->login.set(login);
    return link;
  }

  Client& client_;  // Gone once this is abandoned.
  World& world_;
};

Client::Client(World& world, Start start) : driver(make_driver(world.backend.engine)), world_(world) {
  session = std::make_unique<session::Session>(world.worker, waker(), *this, world.pool ? &world.logins : nullptr);
  if (start == Start::unstarted) return;
  session->begin();
  collect();
  if (start == Start::logged_in && !log_in()) throw std::runtime_error("the login failed: " + driver->login_error);
}

Client::~Client() {
  session.reset();
  detach();
}

bool Client::log_in() {
  for (;;) {
    settle();
    const std::size_t before = input_.size();
    const std::string bytes = driver->log_in(input_);
    if (driver->is_logged_in || (bytes.empty() && input_.size() == before)) return driver->is_logged_in;
    send(bytes);
  }
}

void Client::send(std::string_view bytes) {
  if (session && !bytes.empty()) session->client_sent(bytes);
  collect();
}

std::optional<Answer> Client::take_answer() {
  std::optional<Answer> answer = driver->take_answer(input_);
  if (answer) answer->committed = std::exchange(committed_, {});
  if (answer && !answer->error.empty()) answer->committed.clear();
  return answer;
}

Answer Client::run(const std::string& sql) {
  ask(sql);
  settle();
  return take_answer().value();
}

bool Client::run_server() {
  for (const std::shared_ptr<Link>& closed : closed_links_) {
    if (closed->server->step()) return true;
  }
  if (!link_) return false;
  SqlSession& sql = server().sql;
  sql.fails_next = fails_next_;
  const bool moved = server().step();
  fails_next_ = std::exchange(sql.fails_next, false);
  for (const auto& [row, value] : std::exchange(sql.committed, {})) committed_[row] = value;
  return moved;
}

bool Client::deliver(std::size_t size) {
  if (!link_ || !session->wants_server_bytes()) return false;
  std::string& output = server().output;
  if (output.empty()) {
    // A server closes when its input has ended.
    const bool closes = server().has_closed || (session->wants_server_shutdown() && server().input.empty());
    if (closes) lose_server();
    return closes;
  }
  const std::string piece = output.substr(0, size);
  output.erase(0, size);
  session->server_sent(piece);
  collect();
  return true;
}

bool Client::wake() {
  if (!session || !std::exchange(*woken_, false)) return world_.thread.run_one();
  session->resume();
  collect();
  return true;
}

void Client::tick() {
  if (session && session->tick()) collect();
}

void Client::end_input() {
  if (session) session->client_ended();
  collect();
}

void Client::lose_client() {
  if (session) session->client_lost();
  collect();
}

void Client::lose_server() {
  if (!link_) return;
  if (world_.pool) world_.pool->remove(*link_);
  link_->close();
  closed_links_.push_back(std::exchange(link_, nullptr));
  session->server_closed();
  collect();
}

pool::PooledConnection* Client::check_out(const pool::CheckoutRequest& request) {
  link_ = world_.refusal ? nullptr : world_.pool->take_ready(world_.thread, request);
  if (link_) return &link_->connection;
  claim_ = std::make_shared<Claim>(*this, request);
  world_.pool->claim(claim_);
  return nullptr;
}

void Client::abandon_checkout() {
  if (claim_) std::exchange(claim_, nullptr)->abandoned = true;
}

bool Client::is_queued() const { return claim_ && claim_->queued; }

void Client::interrupt(const pool::CheckoutRequest& request) {
  pool::PooledConnection target = link_->connection;
  Link(world_).converse(
      [&](pool::ServerExchange& exchange) { return world_.exchanges().cancel(exchange, *request.secret, target); });
  fail_next_statement();
  world_.thread.post(later([this] { session->interrupted(); }));
}

void Client::run_in_background(const policy::RefreshRequest& request, const policy::OnRefreshed& done) {
  world_.thread.post([&world = world_, request, done] { done(world.run_in_background(request)); });
}

void Client::read_server_info() {
  const auto info = std::make_shared<pool::ServerInfo>();
  const policy::Account account{.user = "monitor", .capabilities = 1};
  const pool::Secret secret{{password}};
  Link(world_).converse(
      [&](pool::ServerExchange& exchange) { return pool::read_server_info(exchange, account, secret, *info); });
  world_.logins.server_info.set(info);
  world_.thread.post(later([this] { session->server_info_read(); }));
}

std::function<void()> Client::later(std::function<void()> event) {
  return [this, exists = std::weak_ptr(woken_), event = std::move(event)] {
    if (exists.expired() || !session) return;
    event();
    collect();
  };
}

cache::Waker Client::waker() {
  return [woken = std::weak_ptr(woken_)] {
    if (const auto flag = woken.lock()) *flag = true;
  };
}

void Client::collect() {
  if (!session) return;
  if (session->wants_server() && !link_ && closed_links_.empty()) link_ = std::make_shared<Link>(world_);
  while (!session->to_client().empty() || !session->to_server().empty()) {
    input_ += drain(session->to_client());
    const std::string bytes = drain(session->to_server());
    if (link_) server().input += bytes;
    // The session may have paused at a full outbox, and gives a connection back only once they are empty.
    if (!session->over()) session->resume();
  }
  if (!session->over()) return;
  if (is_background_) refresh_result = session->refresh_result();
  session.reset();
  detach();
}

void Client::detach() {
  abandon_checkout();
  if (!link_) return;
  if (world_.pool) world_.pool->remove(*link_);
  link_->close();
  closed_links_.push_back(std::exchange(link_, nullptr));
}

}  // namespace cistern::model
