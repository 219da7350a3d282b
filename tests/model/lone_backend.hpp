#pragma once

#include "policy/backend.hpp"
#include "tests/catalog/recording_source.hpp"

namespace cistern::model {

// A backend with all that it refers to, and no thread.
struct LoneBackend {
  explicit LoneBackend(Engine engine = Engine::postgres)
      : backend{"test", engine, std::chrono::seconds(30), store, versions, catalog, rules} {}

  [[nodiscard]] catalog::Freshness& freshness() const { return catalog.published->freshness(); }

  cache::Store store{std::size_t{1} << 20U, std::size_t{1} << 20U};
  invalidation::Versions versions;
  catalog::RecordingSource catalog;
  rules::RuleBook rules;
  policy::Backend backend;
};

}  // namespace cistern::model
