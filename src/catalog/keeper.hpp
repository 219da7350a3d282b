// A backend's catalog, read by the monitor off the I/O threads.
#pragma once

#include <chrono>
#include <memory>

#include "cache/versions.hpp"
#include "catalog/loader.hpp"
#include "catalog/source.hpp"
#include "catalog/timing.hpp"
#include "config/settings.hpp"

namespace cistern::catalog {

class Keeper final : public Source {
 public:
  static constexpr std::size_t max_databases = 64;

  struct Watched {
    std::string database;
    std::shared_ptr<const Published> published;  // As from `peek`.
    bool is_home = false;
    Clock::duration idle{};  // The time since its last client left, or zero while it has one.

    // Clients that connect for each request leave gaps.
    [[nodiscard]] bool is_in_use() const { return is_home || idle < std::chrono::minutes(1); }
  };

  // Returns at once, whether or not the server is up. `versions` must outlive the keeper.
  Keeper(const config::Backend& backend, cache::Versions& versions, std::chrono::milliseconds poll);
  Keeper(const config::Backend& backend, cache::Versions& versions, Timing timing, MakeLoader make_loader);
  // Releases every hold, and drops the callbacks that `await_load` has not yet called.
  ~Keeper() override;

  std::shared_ptr<const Published> watch(const std::string& database) override;
  void reload(const std::string& database, Change change, cache::Hold hold) override;
  bool await_load(const std::string& database, std::function<void()> done) override;
  void outlive(std::uint64_t server_connection, const std::string& database, cache::Hold hold) override;
  void doubt_everything() override;
  std::shared_ptr<const Published> peek(const std::string& database) override;
  // The schema may just have changed elsewhere.
  void hurry(const std::string& database);
  [[nodiscard]] std::vector<Watched> watched() const;

 private:
  class Databases;
  std::unique_ptr<Databases> databases_;
  std::unique_ptr<class Vigil> vigil_;
};

}  // namespace cistern::catalog
