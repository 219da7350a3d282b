// A model of a PostgreSQL server with one table, `item (id PRIMARY KEY, qty)`, and clients that reach it through real
// sessions. Nothing moves unless a test moves it, so any race can be played exactly.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "session/session.hpp"

namespace cistern::session::model {

inline constexpr int row_count = 3;
// What a transaction reads of a row that it has written.
inline constexpr int uncommitted = -1;

std::string read_row(int id);
std::string write_row(int id);
inline const std::string read_all = "SELECT qty FROM item ORDER BY id";

class Catalog final : public catalog::Source {
 public:
  std::shared_ptr<const catalog::Published> peek(const std::string& database) override { return watch(database); }
  void doubt_everything() override { throw std::logic_error("the model has no fleet"); }
  Catalog();
  std::shared_ptr<const catalog::Published> watch(const std::string&) override { return published_; }
  void reload(const std::string&, catalog::Change, cache::Hold) override {}
  bool await_load(const std::string&, std::function<void()>) override { return false; }
  void outlive(std::uint64_t connection, const std::string&, cache::Hold hold) override {
    orphans[connection] = std::move(hold);
  }

  std::map<std::uint64_t, cache::Hold> orphans;

 private:
  std::shared_ptr<catalog::Published> published_ = std::make_shared<catalog::Published>();
};

struct World {
  explicit World(rules::Rule rule = {.name = "everything"});

  std::array<int, row_count> rows{};  // Each commit adds one to the rows that it wrote.
  int reads_run = 0;
  std::uint64_t connections = 0;

  cache::Store store{std::size_t{1} << 20U, std::size_t{1} << 20U};
  cache::Versions versions;
  Catalog catalog;
  rules::RuleBook rules;
  Backend backend{"model", Engine::postgres, std::chrono::seconds(30), store, versions, catalog, rules};
  cache::FrontCache front{store};
  observe::Recorder recorder;
  Transport transport;
  Desk desk{backend, front, recorder};
};

struct Answer {
  std::vector<int> values;
  std::map<int, int> committed;  // The rows that it committed, with their new values.
  std::string error;
};

// A client, its session and its server connection.
class Link {
 public:
  explicit Link(World& world);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  // The server's side ends here.
  ~Link();

  void ask(const std::string& sql);
  // The server takes its next message. False if it has none.
  bool run_server();
  // Up to `size` bytes of the server's output reach the session.
  bool deliver(std::size_t size = SIZE_MAX);
  bool wake();
  void tick();
  // Moves everything that can move.
  void settle();
  // Nothing until the client has the whole answer.
  std::optional<Answer> take_answer();
  Answer run(const std::string& sql);

  void lose_client();
  void lose_server();
  void fail_next_read() { fail_next_read_ = true; }
  [[nodiscard]] bool alive() const { return session_ != nullptr; }
  [[nodiscard]] std::string cancel_key() const;

 private:
  void collect();
  void run_query(std::string_view sql);
  void commit();

  World& world_;
  std::uint64_t id_;
  std::shared_ptr<bool> woken_ = std::make_shared<bool>(false);
  std::unique_ptr<Session> session_;
  std::string server_input_;
  std::string server_output_;
  std::string client_input_;
  bool in_transaction_ = false;
  bool fail_next_read_ = false;
  std::set<int> written_;
  std::map<int, int> committed_;
};

}  // namespace cistern::session::model
