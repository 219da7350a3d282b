// Real sessions, a real policy and a real pool between model clients and a model database. Nothing moves unless a test
// moves it, so any race can be played exactly.
#pragma once

#include <deque>
#include <functional>
#include <list>

#include "pool/pool.hpp"
#include "session/session.hpp"
#include "tests/model/driver.hpp"
#include "tests/model/lone_backend.hpp"
#include "tests/model/server.hpp"

namespace cistern::model {

struct Setup {
  Engine engine = Engine::postgres;
  std::size_t pool_size = 0;  // Zero for relayed logins.
  rules::Rule rule{.name = "everything"};
  bool is_mariadb = false;
  bool repeatable_read = false;  // MySQL.
};
std::string describe(const Setup& setup);
// Both engines, relayed and pooled.
std::vector<Setup> every_setup(std::size_t pool_size, const rules::Rule& rule = {.name = "everything"});

struct Thread {
  void post(std::function<void()> task) { tasks.push_back(std::move(task)); }
  // False if there is none.
  bool run_one();

  std::deque<std::function<void()>> tasks;
};

struct World;
struct Link;
using Pool = pool::Pool<Link, Thread>;

// A server connection.
struct Link : std::enable_shared_from_this<Link> {
  explicit Link(World& of);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  // The server's side ends here.
  ~Link();

  // Runs a conversation of Cistern's own to its end. Throws `Refusal`.
  void converse(const std::function<pool::Task(pool::ServerExchange&)>& start) const;

  // What the pool asks for.
  [[nodiscard]] const pool::PooledConnection& state() const { return connection; }
  [[nodiscard]] Thread& worker() const;
  [[nodiscard]] bool is_usable() const;
  [[nodiscard]] bool can_restore(const policy::Settings* wanted) const;
  void move_to(Thread& /*thread*/, const std::function<void(std::shared_ptr<Link>)>& done) { done(shared_from_this()); }
  void close() { slot.reset(); }

  World& world;
  std::unique_ptr<Server> server;
  pool::PooledConnection connection;
  std::shared_ptr<Pool::Slot> slot;
};

struct World : LoneBackend {
  explicit World(const Setup& setup = {});
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World();

  [[nodiscard]] const pool::Exchanges& exchanges() const { return pool::exchanges_of(backend.engine); }
  [[nodiscard]] std::size_t reads_run() const { return database.runs("qty FROM item"); }
  // Publishes the schema anew, after `edit` has changed it.
  void change_schema(const std::function<void(catalog::Schema&)>& edit);
  // Runs a read in a session without a client, to its end.
  policy::RefreshResult run_in_background(const policy::RefreshRequest& request);

  Database database;
  std::shared_ptr<const config::Users> users;
  pool::FileDirectory directory{[this] { return users; }};
  pool::Logins logins{directory};
  Thread thread;
  std::shared_ptr<Pool> pool;              // Null for relayed logins.
  std::optional<policy::Refusal> refusal;  // While it is set, every checkout gets it.
  cache::FrontCache front{store};
  stats::Recorder recorder;
  policy::WorkerContext worker{backend, front, recorder};
};

// A client, its session and its server connection.
class Client final : public session::Transport {
 public:
  enum class Start : std::uint8_t { logged_in, connected, unstarted };

  explicit Client(World& world, Start start = Start::logged_in);
  ~Client() override;

  // Goes on until the login has ended or has to wait. Returns whether it has succeeded.
  bool log_in();
  void send(std::string_view bytes);
  void ask(const std::string& sql) { send(driver->query(sql)); }
  void ask_prepared(const std::string& sql) { send(driver->execute(sql)); }
  // Nothing until the client has the whole answer.
  std::optional<Answer> take_answer();
  std::string take_output() { return std::exchange(input_, {}); }
  Answer run(const std::string& sql);
  std::string value(const std::string& sql) { return run(sql).values.at(0); }

  // Each returns false if nothing could move. The server takes its next message; up to `size` bytes of its output
  // reach the session; the session or the pool gets a wake-up.
  bool run_server();
  bool deliver(std::size_t size = SIZE_MAX);
  bool wake();
  bool step() { return run_server() || deliver() || wake(); }
  void settle() {
    while (step()) {
    }
  }
  void tick();

  void end_input();
  void lose_client();
  // What the server has been sent may still run, until this client is destroyed.
  void lose_server();
  void fail_next_statement() { fails_next_ = true; }
  [[nodiscard]] bool alive() const { return session != nullptr; }
  [[nodiscard]] bool has_server() const { return link_ != nullptr; }
  [[nodiscard]] Server& server() const { return *link_->server; }

  std::unique_ptr<Driver> driver;
  std::unique_ptr<session::Session> session;  // Null once it is over.
  policy::RefreshResult refresh_result;
  // What the session is told of its sockets.
  bool is_local = true;
  session::TlsDemand tls_demand = session::TlsDemand::none;
  bool has_tls = false;

 private:
  friend struct World;
  class Claim;

  [[nodiscard]] session::TlsDemand client_tls() const override { return tls_demand; }
  [[nodiscard]] session::Security client_security() const override { return {has_tls}; }
  void secure_client(std::string_view /*early*/) override { has_tls = true; }
  [[nodiscard]] bool client_is_local() const override { return is_local; }
  pool::PooledConnection* check_out(const pool::CheckoutRequest& request) override;
  void abandon_checkout() override;
  [[nodiscard]] bool is_queued() const override;
  void give_back() override { world_.pool->give_back(std::exchange(link_, nullptr)); }
  bool may_linger() override { return world_.pool->may_linger(*link_, waker()); }
  [[nodiscard]] bool is_wanted() const override { return world_.pool->usage().waiting > 0; }
  void set_pinned(std::string_view reason) override { world_.pool->set_pinned(*link_, reason); }
  void interrupt(const pool::CheckoutRequest& request) override;
  [[nodiscard]] bool server_is_down() const override { return false; }
  void run_in_background(const policy::RefreshRequest& request, const policy::OnRefreshed& done) override;
  void read_server_info() override;

  // Gives a task that does nothing once the session is over.
  std::function<void()> later(std::function<void()> event);
  cache::Waker waker();
  void collect();
  void detach();

  World& world_;
  std::shared_ptr<bool> woken_ = std::make_shared<bool>(false);
  std::shared_ptr<Link> link_;
  std::list<std::shared_ptr<Link>> closed_links_;
  std::shared_ptr<Claim> claim_;
  std::string input_;
  std::map<int, int> committed_;
  bool fails_next_ = false;
  bool is_background_ = false;
};

}  // namespace cistern::model
