#include "rules/document.hpp"

#include <toml++/toml.h>

#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

namespace cistern::rules {
namespace {

constexpr std::int64_t newest_version = 1;
constexpr std::size_t largest_file = std::size_t{16} << 20U;

std::string place_of(const toml::source_region& region, std::string_view file) {
  return std::string(file) + ":" + std::to_string(region.begin.line);
}

toml::table parse_toml(std::string_view text, std::string_view file) {
  if (text.find('\0') != std::string_view::npos) {
    throw Mistake(std::string(file) + ":1: the file is UTF-16 or binary; save it as UTF-8");
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    const std::string problem(error.description());
    const auto mentions = [&](std::string_view word) { return problem.find(word) != std::string::npos; };
    std::string cure = R"(write one key = value on each line, with text, sizes and durations in "straight quotes")";
    if (mentions("utf-8")) cure = "save the file as UTF-8";
    if (mentions(R"(after '\r')")) cure = "save the file with LF or CRLF line ends";
    if (mentions(R"(\u00A0)")) cure = "replace the no-break space with a plain one";
    if (mentions("escape sequence")) cure = "put text that holds a backslash in 'single quotes'";
    if (mentions("redefine")) cure = "give each key once, and start each table with a [[header]] in double brackets";
    throw Mistake(place_of(error.source(), file) + ": " + problem + "; " + cure);
  }
}

Entry to_entry(const toml::key& key, const toml::node& node, std::string_view file) {
  Entry entry{.key = std::string(key.str()), .place = place_of(key.source(), file)};
  if (const auto* boolean = node.as_boolean()) entry.value = boolean->get();
  if (const auto* integer = node.as_integer()) entry.value = integer->get();
  if (const auto* real = node.as_floating_point()) entry.value = real->get();
  if (const auto* text = node.as_string()) entry.value = text->get();
  if (const auto* array = node.as_array();
      array != nullptr && (array->empty() || array->is_homogeneous<std::string>())) {
    auto& list = entry.value.emplace<std::vector<std::string>>();
    for (const toml::node& item : *array) list.push_back(item.as_string()->get());
  }
  return entry;
}

void check_version(const toml::node& node, std::string_view file) {
  const std::int64_t version = node.value_exact<std::int64_t>().value_or(0);
  const std::string place = place_of(node.source(), file);
  const std::string newest = std::to_string(newest_version);
  if (version < 1) throw Mistake(place + ": write version = " + newest + " without quotes, or leave it out");
  if (version > newest_version) {
    throw Mistake(place + ": the file has version " + std::to_string(version) + ", and this Cistern reads up to " +
                  newest + "; upgrade Cistern");
  }
}

std::vector<Section> to_sections(const toml::node& node, std::string_view file, std::string_view name) {
  const auto* array = node.as_array();
  if (array == nullptr || !(array->empty() || array->is_array_of_tables())) {
    throw Mistake(place_of(node.source(), file) + ": start each " + std::string(name) + " with a line [[" +
                  std::string(name) + "]], in double brackets");
  }
  std::vector<Section> sections;
  for (const toml::node& table : *array) {
    Section& section = sections.emplace_back(Section{.place = place_of(table.source(), file)});
    for (const auto& [key, value] : *table.as_table()) section.entries.push_back(to_entry(key, value, file));
  }
  return sections;
}

}  // namespace

std::string read_file(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  std::array<char, 4096> block{};
  while (stream) {
    stream.read(block.data(), block.size());
    text.append(block.data(), static_cast<std::size_t>(stream.gcount()));
    if (text.size() > largest_file) throw Mistake(file.string() + ": the file is over the limit of 16 MB");
  }
  if (!stream.eof()) throw Mistake(file.string() + ": cannot read it: " + std::generic_category().message(errno));
  return text;
}

Document parse_document(std::string_view text, std::string_view file, std::string_view section,
                        std::string_view second_section) {
  const toml::table root = parse_toml(text, file);
  // First, since a newer file may differ in any other way.
  if (const toml::node* version = root.get("version")) check_version(*version, file);
  Document document;
  for (const auto& [key, node] : root) {
    if (key == section && !node.is_string()) {
      document.sections = to_sections(node, file, section);
    } else if (key == second_section && !second_section.empty()) {
      document.second_sections = to_sections(node, file, second_section);
    } else if (key != "version") {
      document.entries.push_back(to_entry(key, node, file));
    }
  }
  return document;
}

}  // namespace cistern::rules
