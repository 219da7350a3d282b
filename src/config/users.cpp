#include "config/users.hpp"

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <cstdlib>
#include <utility>

#include "config/files.hpp"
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

User to_user(const std::string& name, const rules::Entry& entry, const std::filesystem::path& base) {
  const std::string secret = secret_of(entry, base);
  if (secret.empty()) throw Mistake("the password is empty, and Cistern admits nobody without one");
  User user{.signing_key = protocol::pbkdf2_sha256(secret, "cistern jobs " + name, 4096)};
  if (entry.key == "verifier" || secret.starts_with("SCRAM-SHA-256$")) {
    constexpr std::size_t native_size = 41;
    user.scram = ScramVerifier::parse(secret);
    if (secret.size() == native_size && secret.starts_with('*') &&
        secret.find_first_not_of("0123456789ABCDEFabcdef", 1) == std::string::npos) {
      user.hashes.native = boost::algorithm::unhex(secret.substr(1));
    }
    if (user.scram || !user.hashes.native.empty()) return user;
    throw Mistake("a verifier is PostgreSQL's SCRAM-SHA-256$..., or mysql_native_password's * and 40 hex digits");
  }
  return {secret, ScramVerifier::from_password(secret, ScramVerifier::decoy(name).salt),
          protocol::mysql::PasswordHashes::from_password(secret), user.signing_key};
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
  if (users.contains(name)) throw Mistake(section.place + ": an earlier user is named " + rules::quote(name) + " too");
  User& user = users[name] = rules::at(secret->place, [&] { return to_user(name, *secret, base); });
  if (secret->key == "password_file") user.password_file = base / std::get<std::string>(secret->value);
}

rules::Document parse(const std::filesystem::path& file) {
  const std::string text = rules::read_file(file);
  try {
    return rules::parse_document(text, file.string(), "user");
  } catch (const Mistake& mistake) {
    // The parser may quote what it saw, and that may be a password.
    const std::string_view message = mistake.what();
    const std::size_t seen = std::min(message.find("saw "), message.find('\'', file.string().size()));
    throw Mistake(seen == std::string_view::npos
                      ? std::string(message)
                      : std::string(message.substr(0, message.find(": ", file.string().size()))) +
                            R"(: this is not TOML; write password = 'TEXT' or "TEXT", with its quotes)");
  }
}

}  // namespace

Users load_users(const std::filesystem::path& file) {
  const rules::Document document = parse(file);
  if (!document.entries.empty())
    throw Mistake(document.entries.front().place + ": put a line [[user]] above each user's keys");
  if (document.sections.size() > max_users) throw Mistake(file.string() + " has more than 10,000 users");
  Users users;
  for (const rules::Section& section : document.sections) add(section, file.parent_path(), users);
  return users;
}

std::vector<std::filesystem::path> password_files(const Users& users) {
  std::vector<std::filesystem::path> files;
  for (const auto& [name, user] : users) {
    if (!user.password_file.empty()) files.push_back(user.password_file);
  }
  return files;
}

}  // namespace cistern::config
