#pragma once

#include <map>
#include <string>
#include <utility>

#include "session/postgres/statements.hpp"

namespace cistern::session::postgres {

// Which statement each of the client's portals runs.
class Portals {
 public:
  // One that only a hit has run. It is sent to the server if the client refers to it again.
  struct Unsent {
    PreparedPtr prepared;  // Null if there is none.
    std::string arguments;
    bool is_latest = true;  // The server has run nothing of the client's since.
  };

  void bind(std::string_view name, const PreparedPtr& prepared) {
    constexpr std::size_t max_portals = 1024;
    if (name.empty()) forget_unnamed();
    if (portals_.size() >= max_portals) {
      portals_.clear();
      knows_all_ = false;
    }
    const auto [portal, is_new] = portals_.try_emplace(std::string(significant(name)));
    // If the name is still taken the server refuses, and the old portal stays.
    portal->second = is_new || name.empty() || portal->second == prepared ? prepared : nullptr;
  }
  // Whether the server has no portal of this name, though the client has.
  [[nodiscard]] bool is_unsent(std::string_view name) const { return named_.contains(significant(name)); }
  void close(std::string_view name) {
    take_unsent(name);
    portals_.erase(std::string(significant(name)));
  }
  void close_all() {
    portals_.clear();
    forget_unsent();
  }
  void forget_unsent() {
    if (!named_.empty()) named_.clear();
    forget_unnamed();
  }
  void forget_unnamed() { unnamed_.prepared.reset(); }
  void executed() { unnamed_.is_latest = false; }
  // SQL may have declared a cursor, which is a portal too.
  void lose_track() { knows_all_ = false; }

  // Null if there is none, or Cistern does not know what it runs.
  [[nodiscard]] Prepared* find(std::string_view name) const {
    const auto found = portals_.find(significant(name));
    return found == portals_.end() ? nullptr : found->second.get();
  }

  // Whether the server would accept a portal of this name, and there is room to keep it here instead.
  [[nodiscard]] bool may_keep(std::string_view name) const {
    constexpr std::size_t max_unsent = 64;
    return name.empty() || (knows_all_ && named_.size() < max_unsent && !named_.contains(significant(name)) &&
                            !portals_.contains(significant(name)));
  }
  void keep(std::string_view name, const PreparedPtr& prepared, std::string_view arguments) {
    Unsent& unsent = name.empty() ? unnamed_ : named_[std::string(significant(name))];
    unsent.prepared = prepared;
    unsent.arguments.assign(arguments);
    unsent.is_latest = true;
  }
  Unsent take_unsent(std::string_view name) {
    if (name.empty()) return std::exchange(unnamed_, {});
    const auto found = named_.find(significant(name));
    return found == named_.end() ? Unsent() : std::move(named_.extract(found).mapped());
  }
  [[nodiscard]] bool has_named_unsent() const { return !named_.empty(); }
  [[nodiscard]] std::string first_unsent() const { return named_.begin()->first; }

 private:
  std::map<std::string, PreparedPtr, std::less<>> portals_;
  Unsent unnamed_;
  std::map<std::string, Unsent, std::less<>> named_;
  bool knows_all_ = true;
};

}  // namespace cistern::session::postgres
