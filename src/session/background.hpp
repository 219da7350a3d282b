// Reads that Cistern runs on its own, as the entry's user and with the entry's settings.
#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <string>

#include "cache/entry.hpp"
#include "session/account.hpp"

namespace cistern::session {

// All that it takes to send a client's read again.
struct Recipe {
  Account account;
  std::shared_ptr<const Settings> settings;
  std::string text;
  std::array<std::string, 4> wire{"Q"};  // As in `Request`.
  std::uint64_t parameter_count = 0;
  std::chrono::milliseconds max_age{};  // An entry younger than this makes the query needless.
  std::string label;                    // The digest text.
};

// What a client would have sent.
std::string to_messages(const Recipe& recipe, Engine engine);

struct Ending {
  enum class Kind : std::uint8_t {
    done,
    failed,
    postponed,  // Something is being written, or Cistern is not current.
    outage,
  };

  Kind kind = Kind::outage;
  std::string cause;
};
using OnEnding = std::function<void(const Ending&)>;

// Thread-safe. `key` is the hash of the entry's.
class Refresher {
 public:
  Refresher() = default;
  Refresher(const Refresher&) = delete;
  Refresher& operator=(const Refresher&) = delete;
  virtual ~Refresher() = default;

  // At once, and on this instance.
  virtual void revalidate(std::uint64_t key, Recipe recipe) = 0;
  // At `due` or after a write, whichever comes first, on any instance.
  virtual void renew(std::uint64_t key, Recipe recipe, cache::Instant due, cache::EntryPtr entry, bool heeds_rows) = 0;
};

}  // namespace cistern::session
