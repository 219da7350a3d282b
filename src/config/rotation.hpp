// Takes up new logins from the files that the settings came from, so that a rotation needs no restart.
#pragma once

#include <functional>
#include <string>

#include "config/settings.hpp"

namespace cistern::config {

class Rotation {
 public:
  // Makes the settings anew from the same flags, variables and files. Throws `rules::Mistake`.
  using Reread = std::function<Settings()>;

  Rotation(const Settings& settings, Reread reread) : settings_(settings), reread_(std::move(reread)) {}

  // Call a few times a second, from one thread. It reads the files when they have changed, when a login has been
  // refused, and if `at_once`. Only users and passwords change.
  void poll(bool at_once);

 private:
  const Settings& settings_;
  Reread reread_;
  std::string version_read_;
  std::string last_mistake_;
};

}  // namespace cistern::config
