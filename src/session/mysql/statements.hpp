#pragma once

#include <algorithm>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "policy/statement.hpp"

namespace cistern::session::mysql {

struct Prepared {
  std::string text;
  policy::Statement statement;
  std::uint32_t id = 0;  // As the client knows it.
  std::uint16_t parameter_count = 0;
  std::string types;  // As the client last gave them.
  bool has_long_data = false;
  bool has_cursor = false;
  bool may_be_gone = false;  // A failed reset may have closed it.
  std::string late_error;    // The payload of the error from preparing it late, which its next execution gets.

  // On a dedicated connection: its id there, or zero while Cistern alone has answered its preparation.
  std::uint32_t server_id = 0;
  std::string unsent_types;  // The execution that gave `types`, if it was a hit. The server has yet to learn them.

  // On pooled connections: its keys there. The first is zero if it is not shared.
  std::uint64_t shared_key = 0;
  std::uint64_t own_key = 0;
  bool needs_own_copy = false;  // It has had a cursor or long data, which belong to the server's statement.
};

// The client's prepared statements.
class Statements {
 public:
  // The server limits their number, and this their size.
  static constexpr std::size_t max_bytes = std::size_t{16} << 20U;
  static constexpr std::size_t max_count = 16'382;  // Of those that no server holds.

  // Null for an unknown id.
  [[nodiscard]] Prepared* find(std::uint32_t id) const {
    const auto found = statements_.find(id);
    return found == statements_.end() ? nullptr : found->second.get();
  }
  [[nodiscard]] std::size_t size() const { return statements_.size(); }
  [[nodiscard]] bool has_room(std::size_t text_size) const { return bytes_ + text_size <= max_bytes; }

  // Ids follow the server's, as far as those that Cistern has given out allow.
  std::uint32_t next_id(std::uint32_t server_id = 0) {
    constexpr std::uint32_t max_id = INT32_MAX;
    do given_id_ = std::max(given_id_ >= max_id ? 1 : given_id_ + 1, std::exchange(server_id, 0));
    while (statements_.contains(given_id_));
    return given_id_;
  }
  [[nodiscard]] bool has_server_id(std::uint32_t id) const {
    return std::ranges::any_of(statements_, [id](const auto& each) { return each.second->server_id == id; });
  }

  void add(std::unique_ptr<Prepared> prepared) {
    last_id = prepared->id;
    bytes_ += prepared->text.size();
    statements_.insert_or_assign(last_id, std::move(prepared));
  }
  void erase(const Prepared& prepared) {
    if (executing == &prepared) executing = nullptr;
    bytes_ -= prepared.text.size();
    statements_.erase(std::uint32_t{prepared.id});
  }
  void clear() {
    statements_.clear();
    bytes_ = 0;
    executing = nullptr;
  }
  void doubt_all() {
    for (const auto& [id, prepared] : statements_) prepared->may_be_gone = true;
  }

  std::unique_ptr<Prepared> preparing;  // Until the server has answered.
  Prepared* executing = nullptr;        // The one that the present command names.
  std::uint32_t last_id = 0;            // Zero if the last prepare failed.

 private:
  boost::unordered_flat_map<std::uint32_t, std::unique_ptr<Prepared>> statements_;
  std::size_t bytes_ = 0;
  std::uint32_t given_id_ = 0;
};

}  // namespace cistern::session::mysql
