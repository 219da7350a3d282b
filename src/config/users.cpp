#include "config/users.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <cstdlib>
#include <utility>

#include "config/files.hpp"
#include "config/user_list.hpp"
#include "protocol/crypto.hpp"
#include "rules/document.hpp"

namespace cistern::config {
namespace {

using protocol::postgres::ScramVerifier;
using rules::Mistake;

constexpr std::size_t max_users = 10'000;
constexpr std::array<std::string_view, 5> keys{"name", "password", "password_file", "password_env", "verifier"};

std::string secret_of(const rules::Entry& entry, const std::filesystem::path& base) {
  const std::string& text = std::get<std::string>(entry.value);
  if (entry.key == "password_file") return read_secret(base / text);
  if (entry.key != "password_env") return text;
  const char* const value = std::getenv(text.c_str());
  if (value == nullptr) throw Mistake("the variable " + rules::quote(text) + " is not set");
  return value;
}

bool is_hex(std::string_view text) {
  return text.size() % 2 == 0 && text.find_first_not_of("0123456789ABCDEFabcdef") == std::string::npos;
}

// What the file says that a secret is.
enum class Given : std::uint8_t { password, verifier, either };

User to_user(const std::string& name, const std::string& secret, Given given) {
  if (secret.empty()) throw Mistake("the password is empty, and Cistern admits nobody without one");
  const bool must_be_verifier = given == Given::verifier || secret.starts_with("SCRAM-SHA-256$");
  if (must_be_verifier || given == Given::either) {
    if (std::optional<User> user = user_with_verifier(name, secret)) return std::move(*user);
  }
  if (must_be_verifier) {
    throw Mistake(
        "a verifier is PostgreSQL's SCRAM-SHA-256$... or md5..., or MySQL's authentication_string: * and 40 "
        "hex digits, or 0x and the hex digits of $A$... or $5$...");
  }
  return {secret, ScramVerifier::from_password(secret, ScramVerifier::decoy(name).salt),
          protocol::mysql::PasswordHashes::from_password(secret), signing_key(name, secret)};
}

User& add_user(Users& users, const std::string& name, const std::string& place) {
  if (users.by_name.size() >= max_users) throw Mistake(place + ": the file has more than 10,000 users");
  const auto [user, is_new] = users.by_name.try_emplace(name);
  if (!is_new) throw Mistake(place + ": an earlier user is named " + rules::quote(name) + " too");
  return user->second;
}

void add(const rules::Section& section, const std::filesystem::path& base, Users& users) {
  std::string name;
  const rules::Entry* secret = nullptr;
  for (const rules::Entry& entry : section.entries) {
    if (std::ranges::count(keys, entry.key) == 0)
      throw Mistake(entry.place + ": " + rules::unknown("key", entry.key, keys));
    if (!std::holds_alternative<std::string>(entry.value))
      throw Mistake(entry.place + ": put the " + entry.key + " in quotes");
    if (entry.key == "name") {
      name = std::get<std::string>(entry.value);
    } else if (std::exchange(secret, &entry) != nullptr) {
      throw Mistake(entry.place + ": give only one of password, password_file, password_env and verifier");
    }
  }
  if (name.empty() || secret == nullptr) throw Mistake(section.place + ": a user needs a name and a password");
  const Given given = secret->key == "verifier" ? Given::verifier : Given::password;
  User& user = add_user(users, name, section.place);
  user = rules::at(secret->place, [&] { return to_user(name, secret_of(*secret, base), given); });
  if (secret->key == "password_file") user.password_file = base / std::get<std::string>(secret->value);
}

rules::Document parse(const std::string& text, const std::filesystem::path& file) {
  try {
    return rules::parse_document(text, file.string(), "user");
  } catch (const Mistake& mistake) {
    // The parser may quote what it saw, and that may be a password.
    const std::string_view message = mistake.what();
    const std::size_t seen = std::min(message.find("saw "), message.find('\'', file.string().size()));
    if (seen == std::string_view::npos) throw;
    const bool is_space = message.find("no-break space") != std::string_view::npos;
    throw Mistake(std::string(message.substr(0, message.find(": ", file.string().size()))) +
                  (is_space ? ": replace the no-break space with a plain one"
                            : R"(: this is not TOML; write password = 'TEXT' or "TEXT", with its quotes)"));
  }
}

Users read_toml(const std::string& text, const std::filesystem::path& file) {
  const rules::Document document = parse(text, file);
  if (!document.entries.empty())
    throw Mistake(document.entries.front().place + ": put a line [[user]] above each user's keys");
  Users users;
  for (const rules::Section& section : document.sections) add(section, file.parent_path(), users);
  return users;
}

Users read_user_list(const std::string& text, const std::filesystem::path& file) {
  Users users;
  for (const ListedUser& line : parse_user_list(text, file.string())) {
    add_user(users, line.name, line.place) =
        rules::at(line.place, [&] { return to_user(line.name, line.secret, Given::either); });
  }
  return users;
}

}  // namespace

std::optional<User> user_with_verifier(const std::string& name, const std::string& verifier) {
  constexpr std::size_t native_size = 41;
  constexpr std::size_t md5_size = 35;
  User user{.scram = ScramVerifier::parse(verifier)};
  if (verifier.size() == native_size && verifier.starts_with('*') && is_hex(verifier.substr(1)))
    user.hashes.native = boost::algorithm::unhex(verifier.substr(1));
  if (verifier.size() == md5_size && verifier.starts_with("md5") && is_hex(verifier.substr(3)))
    user.md5_hash = rules::lower_case(verifier.substr(3));
  // The salt may hold control characters, so MySQL can print it in hex.
  const bool is_in_hex = verifier.starts_with("0x") && is_hex(verifier.substr(2));
  user.hashes.salted =
      protocol::mysql::SaltedHash::parse(is_in_hex ? boost::algorithm::unhex(verifier.substr(2)) : verifier);
  if (!user.scram && user.hashes.native.empty() && user.md5_hash.empty() && !user.hashes.salted) return std::nullopt;
  user.signing_key = signing_key(name, verifier);
  return user;
}

std::string signing_key(const std::string& name, std::string_view secret) {
  return protocol::pbkdf2_sha256(secret, "cistern jobs " + name, 4096);
}

Users load_users(const std::filesystem::path& file) {
  const std::string text = rules::read_file(file);
  if (text.find('\r') != std::string::npos && text.find('\n') == std::string::npos)
    throw Mistake(file.string() + ":1: its lines end in CR alone; save the file with LF or CRLF line ends");
  Users users = is_user_list(text) ? read_user_list(text, file) : read_toml(text, file);
  // A failed deployment or a full disk leaves such a file, and taking it would disconnect everybody.
  if (users.by_name.empty())
    throw Mistake(file.string() + ": the file has no user; add a [[user]] with a name and a password");
  users.has_salted_hashes =
      std::ranges::any_of(users.by_name, [](const auto& each) { return each.second.hashes.salted.has_value(); });
  return users;
}

std::vector<std::filesystem::path> password_files(const Users& users) {
  std::vector<std::filesystem::path> files;
  for (const auto& [name, user] : users.by_name) {
    if (!user.password_file.empty()) files.push_back(user.password_file);
  }
  return files;
}

}  // namespace cistern::config
