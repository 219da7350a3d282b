#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "protocol/mysql/server_login.hpp"
#include "protocol/postgres/scram.hpp"

namespace cistern::config {

struct User {
  std::string password;  // Empty if the file gives only a verifier.
  std::optional<protocol::postgres::ScramVerifier> scram;
  protocol::mysql::PasswordHashes hashes;
  std::string signing_key;  // The same wherever the file is, and slow to guess the password from.
  std::filesystem::path password_file;
};

using Users = std::map<std::string, User, std::less<>>;

// Throws `rules::Mistake`, whose message never holds a password.
Users load_users(const std::filesystem::path& file);
std::vector<std::filesystem::path> password_files(const Users& users);

}  // namespace cistern::config
