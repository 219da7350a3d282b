// How a fault in a file, a flag or an admin statement is put to the person who wrote it.
#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace cistern::rules {

// Its message names the cause and the cure, and is fit to show as it is.
class Mistake : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A user's text for a message: in double quotes, on one line, and cut short if it is long.
std::string quote(std::string_view text);

// `unknown key "tll"; did you mean "ttl"?`, or the whole list when nothing is close. Here `noun` is "key".
std::string unknown(std::string_view noun, std::string_view word, std::span<const std::string_view> known);

// ASCII letters only, whatever the locale.
std::string lower_case(std::string_view text);
bool equal_ignoring_case(std::string_view left, std::string_view right);

std::string_view trim(std::string_view text);

}  // namespace cistern::rules
