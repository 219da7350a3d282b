#include "rules/rewrite.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <functional>
#include <iterator>
#include <map>
#include <sstream>

#include "rules/fields.hpp"
#include "rules/rule_file.hpp"

namespace cistern::rules {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr auto npos = std::string_view::npos;

// A line of TOML, with those that its value runs on into. toml++ keeps no comments, so they are found here.
struct Line {
  std::string text;
  std::string key;
  bool is_header = false;
  std::size_t value_at = 0;
  std::vector<std::string> comments;
};
using Lines = std::vector<Line>;

std::size_t past_string(std::string_view text, std::size_t at) {
  const char mark = text[at];
  const std::string end(text.substr(at, 3) == std::string(3, mark) ? 3 : 1, mark);
  for (at += end.size(); at < text.size() && text.substr(at, end.size()) != end; ++at) {
    if (mark == '"' && text[at] == '\\') ++at;
  }
  return std::min(text.size(), end.size() == 3 ? text.find_first_not_of(mark, at) : at + 1);
}

Line take_line(std::string_view& text) {
  Line line;
  std::size_t at = 0;
  for (int depth = 0; at < text.size() && (text[at] != '\n' || depth > 0);) {
    const char c = text[at];
    if (c == '#') {
      const std::size_t end = std::min(text.size(), text.find_first_of("\r\n", at));
      line.comments.emplace_back(text.substr(at, end - at));
      at = end;
      continue;
    }
    if (c == '=' && line.value_at == 0) {
      line.value_at = at + 1;
      std::ranges::copy_if(trim(text.substr(0, at)), std::back_inserter(line.key),
                           [](char k) { return k != '"' && k != '\''; });
    }
    depth += static_cast<int>(c == '[' || c == '{') - static_cast<int>(c == ']' || c == '}');
    at = c == '"' || c == '\'' ? past_string(text, at) : at + 1;
  }
  line.text = text.substr(0, at > 0 && text[at - 1] == '\r' ? at - 1 : at);
  line.is_header = trim(line.text).starts_with('[');
  text.remove_prefix(std::min(text.size(), at + 1));
  return line;
}

// The lines before the first rule, and then each rule with the comments right above it.
std::vector<Lines> split_blocks(std::string_view text) {
  std::vector<Lines> blocks(1);
  while (!text.empty()) {
    Line line = take_line(text);
    if (line.is_header) {
      Lines& last = blocks.back();
      auto above = last.end();
      while (above != last.begin() && trim(std::prev(above)->text).starts_with('#')) --above;
      Lines next(above, last.end());
      last.erase(above, last.end());
      blocks.push_back(std::move(next));
    }
    blocks.back().push_back(std::move(line));
  }
  return blocks;
}

std::string format_value(const Value& value) {
  std::ostringstream out;
  const auto print = [&](const toml::node& node) {
    out << toml::toml_formatter(node, toml::format_flags::allow_unicode_strings);
  };
  if (const auto* boolean = std::get_if<bool>(&value)) print(toml::value(*boolean));
  if (const auto* number = std::get_if<std::int64_t>(&value)) print(toml::value(*number));
  // toml++ would write 0.1 with seventeen digits.
  if (const auto* real = std::get_if<double>(&value)) {
    std::array<char, 32> digits{};
    out.write(digits.data(), std::to_chars(digits.begin(), digits.end(), *real).ptr - digits.data());
  }
  if (const auto* text = std::get_if<std::string>(&value)) print(toml::value(*text));
  if (const auto* list = std::get_if<std::vector<std::string>>(&value)) {
    toml::array array;
    array.insert(array.end(), list->begin(), list->end());
    print(array);
  }
  return out.str();
}

Lines comments_of(const Lines& lines) {
  Lines kept;
  for (const Line& line : lines) {
    for (const std::string& comment : line.comments) kept.push_back({.text = comment});
  }
  return kept;
}

void set_key(Lines& block, std::string_view key, const Value& value) {
  const bool unset = std::holds_alternative<std::monostate>(value);
  auto place = std::ranges::find(block, key, &Line::key);
  Line line{.text = std::string(key) + " =", .key = std::string(key)};
  Lines replacement;
  if (place != block.end()) {
    line.text = place->text.substr(0, place->value_at);
    replacement = comments_of({*place});
    place = block.erase(place);
  } else {
    while (place != block.begin() && std::prev(place)->key.empty() && !std::prev(place)->is_header) --place;
  }
  if (!unset) {
    line.text += " " + format_value(value);
    if (!replacement.empty()) {
      line.text += "  " + replacement.back().text;
      replacement.pop_back();
    }
    replacement.push_back(std::move(line));
  }
  block.insert(place, replacement.begin(), replacement.end());
}

void edit(Lines& block, const Rule& before, const Rule& after) {
  for (const Field& each : fields()) {
    if (each.get(before) != each.get(after)) set_key(block, each.key, each.get(after));
  }
}

// For each of the new rules, which old one it was: that of its name, or else one that differs only in name.
std::vector<std::size_t> find_origins(const RuleSet& before, const RuleSet& after) {
  std::map<std::string_view, std::size_t> unclaimed;
  for (std::size_t i = 0; i < before.rules().size(); ++i) unclaimed[before.rules()[i].name] = i;
  std::vector<std::size_t> origins;
  for (const Rule& rule : after.rules()) {
    const auto node = unclaimed.extract(rule.name);
    origins.push_back(node ? node.mapped() : npos);
  }
  for (std::size_t i = 0; i < origins.size(); ++i) {
    if (origins[i] != npos) continue;
    Rule renamed = after.rules()[i];
    const auto found = std::ranges::find_if(unclaimed, [&](const auto& candidate) {
      renamed.name = candidate.first;
      return renamed == before.rules()[candidate.second];
    });
    if (found != unclaimed.end()) origins[i] = unclaimed.extract(found).mapped();
  }
  return origins;
}

void append_block(std::string& out, const Lines& block, const std::string& newline) {
  const auto last =
      std::find_if(block.rbegin(), block.rend(), [](const Line& line) { return !trim(line.text).empty(); });
  if (last == block.rend()) return;
  if (!out.empty()) out += newline;
  for (auto line = block.begin(); line != last.base(); ++line) out += line->text + newline;
}

// Moves them out of `blocks`.
std::vector<Lines> take_routine_blocks(std::vector<Lines>& blocks) {
  const auto is_other = [](const Lines& block) {
    const auto header = std::ranges::find_if(block, &Line::is_header);
    return header == block.end() || header->text.substr(0, header->text.find(']')).find("routine") == npos;
  };
  std::vector<Lines> taken;
  std::ranges::remove_copy_if(blocks, std::back_inserter(taken), is_other);
  std::erase_if(blocks, std::not_fn(is_other));
  return taken;
}

Lines block_of(const RoutineDeclaration& routine) {
  Lines block{{.text = "[[routine]]", .is_header = true}};
  set_key(block, "name", routine.name);
  if (!routine.reads.empty()) set_key(block, "reads", routine.reads);
  if (!routine.writes.empty()) set_key(block, "writes", routine.writes);
  return block;
}

// The old blocks stay as they are, unless they say something else.
void append_routines(std::string& out, std::vector<Lines> blocks, const RuleSet& before, const RuleSet& rules,
                     const std::string& newline) {
  if (before.routines() != rules.routines() || blocks.size() != rules.routines().size()) {
    for (Lines& block : blocks) block = comments_of(block);
    std::ranges::transform(rules.routines(), std::back_inserter(blocks), block_of);
  }
  for (const Lines& block : blocks) append_block(out, block, newline);
}

}  // namespace

std::string rewrite_rules(std::string_view old_text, const RuleSet& rules) {
  const std::string mark(old_text.starts_with(byte_order_mark) ? byte_order_mark : "");
  const std::string newline = old_text.find("\r\n") == npos ? "\n" : "\r\n";
  std::vector<Lines> blocks = split_blocks(old_text.substr(mark.size()));
  std::vector<Lines> routine_blocks = take_routine_blocks(blocks);
  RuleSet before;
  try {
    before = parse_rules(old_text, "");
  } catch (const Mistake&) {
    blocks.emplace_back();  // Of a faulty file, only the comments are of use.
  }
  if (blocks.size() != before.rules().size() + 1 || std::ranges::count(blocks.front(), "rule", &Line::key) > 0) {
    Lines comments;
    for (const Lines& block : blocks) std::ranges::move(comments_of(block), std::back_inserter(comments));
    blocks = {comments};
    before = {};
  }
  if (before.hints() != rules.hints()) set_key(blocks.front(), "hints", rules.hints());

  const std::vector<std::size_t> origins = find_origins(before, rules);
  std::vector<bool> stays(before.rules().size());
  for (const std::size_t origin : origins) {
    if (origin != npos) stays[origin] = true;
  }
  std::string text;
  // The comments of rules that are gone stay behind the block that they followed.
  const auto append_old = [&](std::size_t block) {
    append_block(text, blocks[block], newline);
    for (; block < stays.size() && !stays[block]; ++block) append_block(text, comments_of(blocks[block + 1]), newline);
  };
  append_old(0);
  for (std::size_t i = 0; i < origins.size(); ++i) {
    if (origins[i] == npos) {
      Lines block{{.text = "[[rule]]", .is_header = true}};
      edit(block, {}, rules.rules()[i]);
      append_block(text, block, newline);
    } else {
      edit(blocks[origins[i] + 1], before.rules()[origins[i]], rules.rules()[i]);
      append_old(origins[i] + 1);
    }
  }
  append_routines(text, std::move(routine_blocks), before, rules, newline);
  if (parse_rules(text, "the new file") != rules) throw Mistake("the new file would not read back as these rules");
  return mark + text;
}

}  // namespace cistern::rules
