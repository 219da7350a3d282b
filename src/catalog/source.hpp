// How sessions get the catalog and tell it of changes. Every member is safe from any thread, and none blocks on I/O.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "catalog/freshness.hpp"
#include "catalog/schema.hpp"
#include "invalidation/schema_change.hpp"
#include "invalidation/versions.hpp"

namespace cistern::catalog {

// The newest schema of one database. The publisher holds the tags of what changed until after it has published, so a
// plan is right while its definition tags are unchanged since a stamp taken before the schema was fetched.
class Published {
 public:
  [[nodiscard]] std::uint64_t generation() const { return generation_.load(); }

  // Null until the first load.
  [[nodiscard]] std::shared_ptr<const Schema> schema() const {
    const std::scoped_lock lock(mutex_);
    return schema_;
  }

  void publish(std::shared_ptr<const Schema> schema) {
    const std::scoped_lock lock(mutex_);
    schema_.swap(schema);
    ++generation_;
  }

  [[nodiscard]] Freshness& freshness() const { return freshness_; }

 private:
  mutable Freshness freshness_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Schema> schema_;
  std::atomic<std::uint64_t> generation_{0};
};

class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // Call once the server has accepted a login. The database is watched while the result, or a copy, lives.
  virtual std::shared_ptr<const Published> watch(const std::string& database) = 0;

  // The same, but only if it is watched already, and that it is asked does not count as a use.
  virtual std::shared_ptr<const Published> peek(const std::string& database) = 0;

  // Reloads, and releases `hold` once a load that began after this call is published.
  virtual void reload(const std::string& database, invalidation::SchemaChange change, invalidation::Hold hold) = 0;

  // If a load is due or running and the monitor is well, calls `done` after it, on any thread, and returns true.
  virtual bool await_load(const std::string& database, std::function<void()> done) = 0;

  // For a commit whose connection broke: the same as `reload`, once that connection has left the server.
  virtual void outlive(std::uint64_t server_connection, const std::string& database, invalidation::Hold hold) = 0;

  // For the writes of an instance that has died: keeps `hold` until no statement that is running now can reach its
  // tags.
  virtual void outlive_running(invalidation::Hold hold) = 0;

  // For when writes may have passed unseen: every schema is read again, and what the writes now running on the server
  // can reach is not cached until they have ended.
  virtual void doubt_everything() = 0;
};

}  // namespace cistern::catalog
