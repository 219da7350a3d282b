// Reads that Cistern runs on its own, as the entry's user and with the entry's settings.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "cache/entry.hpp"
#include "policy/account.hpp"
#include "policy/wire_form.hpp"

namespace cistern::policy {

// All that it takes to send a client's read again.
struct RefreshRequest {
  Account account;
  std::shared_ptr<const Settings> settings;
  std::string text;
  WireForm<std::string> wire{"Q"};
  std::uint64_t parameter_count = 0;
  std::chrono::milliseconds max_age{};  // An entry younger than this makes the query needless.
  std::string label;                    // The digest text.
};

struct RefreshResult {
  enum class Kind : std::uint8_t {
    done,
    failed,
    postponed,  // Something is being written, or Cistern is not current.
    outage,
  };

  Kind kind = Kind::outage;
  std::string cause;
};
using OnRefreshed = std::function<void(const RefreshResult&)>;

// The job of a session that has no client.
struct BackgroundRead {
  std::chrono::milliseconds max_age;
  RefreshResult result;
};

// Thread-safe. `key` is the hash of the entry's key.
class Refresher {
 public:
  Refresher() = default;
  Refresher(const Refresher&) = delete;
  Refresher& operator=(const Refresher&) = delete;
  virtual ~Refresher() = default;

  // At once, and on this instance.
  virtual void revalidate(std::uint64_t key, RefreshRequest request) = 0;
  // At `due` or after a write, whichever comes first, on any instance.
  virtual void renew(std::uint64_t key, RefreshRequest request, cache::Instant due, cache::EntryPtr entry,
                     bool heeds_rows) = 0;
};

}  // namespace cistern::policy
