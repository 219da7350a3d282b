#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cache/entry.hpp"

namespace cistern::session {

// A client, as the console lists it.
struct Summary {
  std::string backend;
  std::string address;
  std::string user;
  std::string database;
  std::string_view state;
  std::string_view pinned;
  bool tls = false;
  std::uint64_t server_connection = 0;
  std::uint64_t statements = 0;
  std::uint64_t hits = 0;
  cache::Instant connected;
  std::uint64_t id = 0;
  std::optional<std::uint64_t> digest;
  std::optional<cache::Instant> waiting_since;
};

}  // namespace cistern::session
