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
  // The home database, and those that have had a client within this long.
  std::vector<std::string> in_use(Clock::duration within);

 private:
  class Databases;
  std::unique_ptr<Databases> databases_;
  std::unique_ptr<class Vigil> vigil_;
};

}  // namespace cistern::catalog
