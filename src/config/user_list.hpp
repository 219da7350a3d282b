// PgBouncer's userlist.txt: on each line a name and a password or verifier, both in double quotes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cistern::config {

struct ListedUser {
  std::string name;
  std::string secret;
  std::string place;  // FILE:LINE
};

// Whether the text starts as such a file does, and as no TOML can.
bool is_user_list(std::string_view text);
// Throws `rules::Mistake`, whose message never holds a password.
std::vector<ListedUser> parse_user_list(std::string_view text, const std::string& file);

}  // namespace cistern::config
