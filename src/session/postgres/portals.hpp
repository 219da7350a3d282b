#pragma once

#include <map>
#include <string>

#include "session/postgres/statements.hpp"

namespace cistern::session::postgres {

// Which statement each of the client's portals runs.
class Portals {
 public:
  // The unnamed portal, when only a hit has run it. It is sent to the server if the client refers to it again.
  struct Unsent {
    PreparedPtr prepared;  // Null if there is none.
    std::string arguments;
  };

  void bind(std::string_view name, const PreparedPtr& prepared) {
    constexpr std::size_t max_portals = 1024;
    if (name.empty()) forget_unsent();
    if (portals_.size() >= max_portals) portals_.clear();
    const auto [portal, is_new] = portals_.try_emplace(std::string(significant(name)));
    // If the name is still taken the server refuses, and the old portal stays.
    portal->second = is_new || name.empty() || portal->second == prepared ? prepared : nullptr;
  }
  void close(std::string_view name) {
    if (name.empty()) forget_unsent();
    portals_.erase(std::string(significant(name)));
  }
  void close_all() {
    portals_.clear();
    forget_unsent();
  }
  void forget_unsent() { unsent.prepared.reset(); }

  // Null if there is none, or Cistern does not know what it runs.
  [[nodiscard]] Prepared* find(std::string_view name) const {
    const auto found = portals_.find(significant(name));
    return found == portals_.end() ? nullptr : found->second.get();
  }

  Unsent unsent;

 private:
  std::map<std::string, PreparedPtr, std::less<>> portals_;
};

}  // namespace cistern::session::postgres
