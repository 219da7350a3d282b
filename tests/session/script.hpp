#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/model/world.hpp"

namespace cistern::model {

// A conversation as the bytes that clients send, each time waiting for all the replies.
struct Script {
  struct Turn {
    // NOLINTNEXTLINE(google-explicit-constructor): most turns are just the first client's bytes.
    Turn(std::string sent, std::size_t by = 0) : bytes(std::move(sent)), client(by) {}

    std::string bytes;
    std::size_t client;
  };

  std::string name;
  std::size_t reads_run;  // Of the table, by the database.
  std::vector<Turn> turns;
};

// Checks that each turn gets the very bytes that a direct connection gets. Then it plays the script again for each
// step of the session and each kind of fault, and checks that no client hangs and that nothing is left behind.
void check_script(const Setup& setup, const Script& script, const std::function<void(World&)>& prepare = {});

}  // namespace cistern::model
