#include "config/users.hpp"

#include <doctest/doctest.h>
#include <unistd.h>

#include <fstream>

#include "tests/rules/refusal.hpp"

namespace cistern::config {
namespace {

struct UsersFile {
  explicit UsersFile(const std::string& text) { std::ofstream(path) << text; }
  UsersFile(const UsersFile&) = delete;
  UsersFile& operator=(const UsersFile&) = delete;
  ~UsersFile() { std::filesystem::remove(path); }

  std::filesystem::path path = std::filesystem::temp_directory_path() / ("cistern-users-" + std::to_string(getpid()));
};

TEST_CASE("PgBouncer's user list gives passwords and verifiers") {
  const UsersFile file(
      "\xEF\xBB\xBF; users\r\n\"app\" \"say \"\"hi\"\"\" \"\"\r\n\r\n"
      "\"old\"\t\"md50123456789ABCDEF0123456789abcdef\"\r\n");
  const Users users = load_users(file.path);
  CHECK(users.by_name.at("app").password == "say \"hi\"");
  CHECK(users.by_name.at("old").password.empty());
  CHECK(users.by_name.at("old").md5_hash == "0123456789abcdef0123456789abcdef");
}

TEST_CASE("a faulty users file is told its fault, and not its password") {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "has no user"},
           {"; nobody\n", "has no user"},
           {"[[user]]\rname = 'app'\rpassword = 'hunter2'\r", "CR alone"},
           {"[[user]]\nname = 'app'\npassword =\xC2\xA0'hunter2'\n", "no-break space"},
           {"\"app\"\xC2\xA0\"hunter2\"\n", "no-break space"},
           {"\"app\" hunter2\n", "straight double quotes"},
           {"\"app\" \"hunter2\"\n\"app\" \"hunter2\"\n", "an earlier user"},
       }) {
    const UsersFile file(text);
    CHECK(rules::check_refusal([&] { return load_users(file.path); }, cause).find("hunt") == std::string::npos);
  }
}

TEST_CASE("MySQL 8's hashes accept their own password alone") {
  // What MySQL 8.4 stored for "secret", under caching_sha2_password and sha256_password.
  for (const char* const verifier :
       {"0x244124303035244F3F424F737C325749360F1C1B7509731F2059306A6D6246746641332E4A6E466F6F4F4E50625441516B4F456E"
        "45656F65496F6A2F44497235696254637832",
        "0x2435244E154B6576333A7815267530256C6F4A072B013C24574854707359584152526B564539376B54494B36434777323139444F"
        "74626A504A4A4839414D4733573036"}) {
    const auto hash = user_with_verifier("app", verifier).value_or(User()).hashes.salted;
    CHECK((hash && hash->accepts("secret")));
    CHECK((hash && !hash->accepts("secreT") && !hash->accepts("")));
  }
}

}  // namespace
}  // namespace cistern::config
