// What Cistern's TOML files have in common: a version, plain keys, and `[[tables]]` of plain keys.
// Every function throws `Mistake`, with the file and the line in its message.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "rules/mistake.hpp"

namespace cistern::rules {

struct Entry {
  std::string key;
  std::string place;  // "file:line"
  // `std::monostate` is any other TOML type.
  std::variant<std::monostate, bool, std::int64_t, double, std::string, std::vector<std::string>> value;
};

struct Section {
  std::string place;
  std::vector<Entry> entries;
};

struct Document {
  std::vector<Entry> entries;  // The top-level keys, but for `version` and the sections.
  std::vector<Section> sections;
  std::vector<Section> second_sections;
};

std::string read_file(const std::filesystem::path& file);

// `section` names the document's array of tables: "rule" for `[[rule]]`. Text under that key is a plain entry.
// `second_section` names another such array.
Document parse_document(std::string_view text, std::string_view file, std::string_view section,
                        std::string_view second_section = {});

// Runs `step`, and puts `place` before the message of its mistake.
template <typename Step>
decltype(auto) at(const std::string& place, const Step& step) {
  try {
    return step();
  } catch (const Mistake& mistake) {
    throw Mistake(place + ": " + mistake.what());
  }
}

}  // namespace cistern::rules
