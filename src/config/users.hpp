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
  std::string md5_hash;            // PostgreSQL's older verifier, without its prefix.
  std::string obstacle;            // Why a client cannot log in to this account of the database's through a pool.
  bool is_likely_account = false;  // MySQL has the last word on which account of this name applies.
};

struct Users {
  std::map<std::string, User, std::less<>> by_name;
  bool has_salted_hashes = false;
};

// Takes what PostgreSQL or MySQL keeps in place of a password. Absent if it is none of their forms.
std::optional<User> user_with_verifier(const std::string& name, const std::string& verifier);
std::string signing_key(const std::string& name, std::string_view secret);

// Reads Cistern's own format, or PgBouncer's. Throws `rules::Mistake`, whose message never holds a password.
Users load_users(const std::filesystem::path& file);
std::vector<std::filesystem::path> password_files(const Users& users);

}  // namespace cistern::config
