// A database server that a test controls, behind the `catalog::Loader` interface.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "catalog/failure.hpp"
#include "catalog/loader.hpp"

namespace cistern::monitor {

class ScriptedServer {
 public:
  struct State {
    catalog::Schema schema;
    bool down = false;
    bool paused = false;  // A load reads the schema, and then waits.
    std::size_t loads_let_through = 0;
    std::set<std::string> dropped;
    std::optional<std::vector<catalog::ServerSession>> sessions = std::vector<catalog::ServerSession>();

    std::map<std::string, std::vector<invalidation::SchemaChange>> loads;
    std::set<std::string> connected;
    int logins = 0;
    int polls = 0;
    int process_lists = 0;
    int refusals = 0;
  };

  void change(const auto& edit) {
    const std::scoped_lock lock(mutex_);
    edit(state_);
    changed_.notify_all();
  }

  State state() {
    const std::scoped_lock lock(mutex_);
    return state_;
  }

  catalog::MakeLoader loaders() {
    return [this](const std::string& database, std::stop_token stop) {
      return std::make_unique<Client>(*this, database, std::move(stop));
    };
  }

 private:
  class Client final : public catalog::Loader {
   public:
    Client(ScriptedServer& server, std::string database, std::stop_token stop)
        : server_(server), state_(server.state_), database_(std::move(database)), stop_(std::move(stop)) {}
    ~Client() override { disconnect(); }

    catalog::Loaded load(const invalidation::SchemaChange& change) override {
      std::unique_lock lock(server_.mutex_);
      connect();
      state_.loads[database_].push_back(change);
      catalog::Loaded loaded{.schema = state_.schema};
      const std::size_t number = state_.loads[database_].size();
      server_.changed_.wait(lock, stop_, [&] { return !state_.paused || number <= state_.loads_let_through; });
      return loaded;
    }

    catalog::Loaded poll() override {
      const std::scoped_lock lock(server_.mutex_);
      connect();
      ++state_.polls;
      return {.schema = state_.schema};
    }

    catalog::ProcessList list_processes() override {
      const std::scoped_lock lock(server_.mutex_);
      if (state_.down) throw catalog::Failure(catalog::Failure::Kind::unreachable, "down");
      ++state_.process_lists;
      return {.sessions = state_.sessions};
    }

    void disconnect() override {
      const std::scoped_lock lock(server_.mutex_);
      if (std::exchange(connected_, false)) state_.connected.erase(database_);
    }

   private:
    void connect() {
      state_.refusals += state_.down ? 1 : 0;
      if (state_.down) throw catalog::Failure(catalog::Failure::Kind::unreachable, "down");
      if (state_.dropped.contains(database_))
        throw catalog::Failure(catalog::Failure::Kind::missing_database, "dropped");
      state_.connected.insert(database_);
      if (!std::exchange(connected_, true)) ++state_.logins;
    }

    ScriptedServer& server_;
    State& state_;
    std::string database_;
    std::stop_token stop_;
    bool connected_ = false;
  };

  std::mutex mutex_;
  std::condition_variable_any changed_;
  State state_;
};

}  // namespace cistern::monitor
