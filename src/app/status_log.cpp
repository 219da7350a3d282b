#include "app/status_log.hpp"

#include <spdlog/spdlog.h>

#include <utility>

namespace cistern::app {
namespace {

// Hits stop for a moment at each start and each schema change, which is not worth a line in the log.
constexpr std::chrono::milliseconds shortest_stop{700};

}  // namespace

void StatusLog::poll(cache::Instant now) {
  const std::string& name = monitors_.backend.name;
  if (std::string bound = monitors_.outside_writes(); !bound.empty() && bound != bound_logged_) {
    spdlog::info("{}: {}", name, bound);
    bound_logged_ = std::move(bound);
  }
  const admin::BackendStatus status = monitors_.status();
  if (std::exchange(seen_, status.cause) != status.cause) seen_since_ = now;
  if (seen_ == logged_ || now - seen_since_ < shortest_stop) return;
  logged_ = seen_;
  if (status.is_caching()) return spdlog::info("{}: hits have resumed", name);
  spdlog::warn("{}: hits have stopped ({}): {}", name, explain(status.cause).name, status.explanation());
}

}  // namespace cistern::app
