// A backend's catalog, read by the monitor off the I/O threads.
#pragma once

#include <chrono>
#include <memory>

#include "catalog/loader.hpp"
#include "catalog/source.hpp"
#include "config/settings.hpp"
#include "invalidation/versions.hpp"
#include "monitor/timing.hpp"

namespace cistern::monitor {

class CatalogManager final : public catalog::Source {
 public:
  struct Watched {
    std::string database;
    std::shared_ptr<const catalog::Published> published;  // As from `peek`.
    bool is_home = false;
    catalog::Clock::duration idle{};  // The time since its last client left, or zero while it has one.

    // Clients that connect for each request leave gaps.
    [[nodiscard]] bool is_in_use() const { return is_home || idle < std::chrono::minutes(1); }
  };

  // Returns at once, whether or not the server is up. `versions` must outlive it.
  CatalogManager(const config::Backend& backend, invalidation::Versions& versions, std::chrono::milliseconds poll);
  CatalogManager(const config::Backend& backend, invalidation::Versions& versions, Timing timing,
                 catalog::MakeLoader make_loader);
  // Releases every hold, and drops the callbacks that `await_load` has not yet called.
  ~CatalogManager() override;

  std::shared_ptr<const catalog::Published> watch(const std::string& database) override;
  void reload(const std::string& database, invalidation::SchemaChange change, invalidation::Hold hold) override;
  bool await_load(const std::string& database, std::function<void()> done) override;
  void outlive(std::uint64_t server_connection, const std::string& database, invalidation::Hold hold) override;
  void outlive_running(invalidation::Hold hold) override;
  void doubt_everything() override;
  std::shared_ptr<const catalog::Published> peek(const std::string& database) override;
  // It hears of writes that have ended unseen, on a thread of the monitor. It may be null.
  void on_unseen_writes(std::function<void(const std::vector<invalidation::Tag>&)> listener);
  // The schema may just have changed elsewhere.
  void hurry(const std::string& database);
  [[nodiscard]] std::vector<Watched> watched() const;

 private:
  class Databases;
  invalidation::Versions& versions_;
  std::unique_ptr<Databases> databases_;
  std::unique_ptr<class OrphanWriteMonitor> orphan_writes_;
};

}  // namespace cistern::monitor
