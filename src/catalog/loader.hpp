// All that the monitor needs from an engine.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "catalog/schema.hpp"
#include "catalog/source.hpp"
#include "config/settings.hpp"

namespace cistern::catalog {

struct Loaded {
  std::optional<Schema> schema;             // Without eras. May be absent if it is the one last returned.
  std::uint64_t server_run = 0;             // Changes when the server restarts or another takes its place.
  std::optional<std::uint64_t> privileges;  // MySQL: a hash of the grants and defaults that a login fixes.
  bool partial = false;                     // It looked only at what was named, and so confirms nothing else.
  bool incomplete = false;                  // Something is unreadable only for now.
  std::vector<std::string> problems;        // What the monitor may not see, each with its cure.
};

enum class Activity : std::uint8_t {
  harmless,
  calling,  // A read, which might yet write through a function.
  writing,
};

struct ServerSession {
  std::uint64_t id = 0;
  std::chrono::milliseconds age = std::chrono::milliseconds::max();  // At most.
  std::uint64_t transaction = 0;  // Tells its transactions apart, where the server can.
  Activity activity = Activity::harmless;
  std::string database;  // PostgreSQL.
  std::string text;      // Of its statement. Empty if that may not show all that it is about to commit.
};

struct ProcessList {
  std::optional<std::vector<ServerSession>> sessions;  // Of clients. Absent if the monitor cannot list them.
  std::vector<std::string> problems;
  bool has_clients_ids = true;  // False behind a proxy that gives clients ids of its own.
};

// Used by one thread. It connects when it has to, and throws `Failure`.
class Loader {
 public:
  Loader() = default;
  Loader(const Loader&) = delete;
  Loader& operator=(const Loader&) = delete;
  virtual ~Loader() = default;

  // Reads at least what `change` names, and everything the first time.
  virtual Loaded load(const invalidation::SchemaChange& change) = 0;
  // Looks for changes that nobody announced.
  virtual Loaded poll() = 0;
  virtual ProcessList list_processes() = 0;
  virtual void disconnect() = 0;
};

// A loader gives up what it is waiting for once `stop` is requested.
using MakeLoader = std::function<std::unique_ptr<Loader>(const std::string& database, std::stop_token stop)>;

MakeLoader postgres_loaders(const config::Backend& backend);
MakeLoader mysql_loaders(const config::Backend& backend);

inline MakeLoader loaders(const config::Backend& backend) {
  return backend.engine == Engine::postgres ? postgres_loaders(backend) : mysql_loaders(backend);
}

// The database that is always watched. On MySQL it is empty, and stands for the whole server.
inline std::string home_database(const config::Backend& backend) {
  if (backend.engine == Engine::mysql) return {};
  return backend.database.empty() ? "postgres" : backend.database;
}

}  // namespace cistern::catalog
