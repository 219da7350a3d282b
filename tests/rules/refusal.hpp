#pragma once

#include <doctest/doctest.h>

#include <ostream>
#include <string>
#include <string_view>

#include "rules/mistake.hpp"

namespace cistern::rules {

// Checks that `step` throws a `Mistake` that says `expected`, and returns the whole message.
template <typename Step>
std::string check_refusal(const Step& step, std::string_view expected) {
  std::string message;
  try {
    step();
    FAIL_CHECK("accepted, but expected: " << expected);
  } catch (const Mistake& mistake) {
    message = mistake.what();
    CHECK_MESSAGE(message.find(expected) != std::string::npos, message << "\n  lacks: " << expected);
  }
  return message;
}

}  // namespace cistern::rules
