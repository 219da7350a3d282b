#include "config/user_list.hpp"

#include <algorithm>
#include <optional>
#include <sstream>

#include "rules/mistake.hpp"

namespace cistern::config {
namespace {

struct Line {
  std::size_t number = 0;
  std::string text;
};

// Without empty ones and comments.
std::vector<Line> lines_of(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::istringstream stream(std::string(text.substr(text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0)));
  std::vector<Line> lines;
  for (Line line{1}; std::getline(stream, line.text); ++line.number) {
    const std::size_t start = line.text.find_first_not_of(" \t\r");
    if (start != std::string::npos && line.text[start] != ';' && line.text[start] != '#') lines.push_back(line);
  }
  return lines;
}

// Takes a quoted field off the front. A quote inside it is doubled.
std::optional<std::string> take_field(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(" \t"), rest.size()));
  std::string field;
  while (rest.starts_with('"')) {
    const std::size_t end = rest.find('"', 1);
    if (end == std::string_view::npos) break;
    field.append(rest.substr(1, end - 1));
    rest.remove_prefix(end + 1);
    if (!rest.starts_with('"')) return field;
    field += '"';
  }
  return std::nullopt;
}

}  // namespace

bool is_user_list(std::string_view text) {
  const std::vector<Line> lines = lines_of(text);
  if (lines.empty()) return text.find(';') != std::string_view::npos;
  std::string_view rest = lines.front().text;
  return take_field(rest) && !rules::trim(rest).starts_with('=');
}

std::vector<ListedUser> parse_user_list(std::string_view text, const std::string& file) {
  std::vector<ListedUser> users;
  for (const Line& line : lines_of(text)) {
    std::string_view rest = line.text;
    const std::string place = file + ':' + std::to_string(line.number);
    std::optional<std::string> name = take_field(rest);
    std::optional<std::string> secret = take_field(rest);
    if (rest.starts_with("\xC2\xA0") && !secret)
      throw rules::Mistake(place + ": replace the no-break space with a plain one");
    if (!name || !secret) throw rules::Mistake(place + R"(: write "NAME" "PASSWORD", each in straight double quotes)");
    users.push_back({std::move(*name), std::move(*secret), place});
  }
  return users;
}

}  // namespace cistern::config
