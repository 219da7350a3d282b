#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace cistern::sql {

// One piece of a text, as a view into it, and what is to take its place.
struct Edit {
  std::string_view old_text;
  std::string new_text;
};

// No two may overlap.
inline std::string apply_edits(std::string_view text, std::vector<Edit> edits) {
  std::ranges::sort(edits, {}, [](const Edit& edit) { return edit.old_text.begin(); });
  std::string result;
  const char* done = text.begin();
  for (const Edit& edit : edits) {
    result.append(done, edit.old_text.begin()).append(edit.new_text);
    done = edit.old_text.end();
  }
  return result.append(done, text.end());
}

}  // namespace cistern::sql
