// The table of options. One row makes a flag, a variable, a key of the configuration file and a line of help.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "config/settings.hpp"

namespace cistern::config {

// A value as it was written.
struct Input {
  std::string_view text;
  std::filesystem::path base;  // What a path in it is relative to.
};

// The `value_name` of an option that has no flag, since other users can read a command line.
inline constexpr std::string_view secret = "SECRET";

// That of an option whose flag takes no value.
inline constexpr std::string_view switched = "true or false";

// Exactly one of the two setters is given. They throw `rules::Mistake`.
struct Option {
  std::string_view key;
  std::string_view value_name;
  std::string_view help;
  void (*set)(Settings&, const Input&) = nullptr;
  void (*set_backend)(Backend&, const Input&) = nullptr;
};

std::span<const Option> options();

// The keys of a `[[backend]]` table.
std::span<const Option> backend_options();

std::string flag_name(std::string_view key);      // --max-entry
std::string variable_name(std::string_view key);  // CISTERN_MAX_ENTRY

}  // namespace cistern::config
