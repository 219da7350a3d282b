// A catalog with one schema, which notes what it is told.
#pragma once

#include <functional>
#include <map>
#include <utility>

#include "catalog/source.hpp"

namespace cistern::catalog {

class RecordingSource final : public Source {
 public:
  std::shared_ptr<const Published> watch(const std::string&) override { return published; }
  std::shared_ptr<const Published> peek(const std::string&) override { return published; }
  void reload(const std::string&, invalidation::SchemaChange change, invalidation::Hold hold) override {
    reloads.emplace_back(std::move(change), std::move(hold));
  }
  bool await_load(const std::string&, std::function<void()>) override {
    if (on_await) std::exchange(on_await, {})();
    return false;
  }
  void outlive(std::uint64_t connection, const std::string&, invalidation::Hold hold) override {
    orphans[connection].absorb(std::move(hold));
  }
  void outlive_running(invalidation::Hold hold) override { running.absorb(std::move(hold)); }
  void doubt_everything() override { ++doubts; }

  std::shared_ptr<Published> published = std::make_shared<Published>();
  std::vector<std::pair<invalidation::SchemaChange, invalidation::Hold>> reloads;
  std::map<std::uint64_t, invalidation::Hold> orphans;
  invalidation::Hold running;
  int doubts = 0;
  std::function<void()> on_await;  // Stands for a load that ends just before a session could wait for it.
};

}  // namespace cistern::catalog
