#include "monitor/database_directory.hpp"

#include <doctest/doctest.h>

#include <atomic>

#include "catalog/failure.hpp"

namespace cistern::monitor {
namespace {

struct Accounts {
  std::optional<catalog::Verifier> read(const std::string& name) {
    ++reads;
    if (is_down) throw catalog::Failure(catalog::Failure::Kind::statement, "a test says so");
    if (name == "curve") return catalog::Verifier{"ed25519", "key"};
    return name == "app" ? std::optional(catalog::Verifier{{}, "md5" + std::string(32, digit)}) : std::nullopt;
  }
  char digit_of_app() { return directory.wait_for("app").user->md5_hash.at(0); }

  std::atomic<char> digit{'1'};
  std::atomic<bool> is_down{false};
  std::atomic<int> reads{0};
  invalidation::Versions versions;
  DatabaseDirectory directory{
      "test", [this](const std::stop_token&) { return [this](const std::string& name) { return read(name); }; },
      versions, std::chrono::hours(1)};
};

TEST_CASE("a verifier is read once, and again after a failed login or a change of definitions") {
  Accounts accounts;
  CHECK(accounts.digit_of_app() == '1');
  accounts.digit = '2';
  CHECK(accounts.digit_of_app() == '1');
  CHECK(accounts.reads == 1);
  accounts.directory.doubt("app");
  CHECK(accounts.digit_of_app() == '2');
  accounts.digit = '3';
  accounts.versions.touch(std::array{invalidation::all_definitions});
  CHECK(accounts.digit_of_app() == '3');
}

TEST_CASE("an unknown user, a plugin that cannot work and a failed read are told apart") {
  Accounts accounts;
  const auto unknown = accounts.directory.wait_for("nobody");
  CHECK((!unknown.user && unknown.failure.empty()));
  CHECK(accounts.directory.wait_for("curve").user->obstacle.find("ed25519") != std::string::npos);
  accounts.is_down = true;
  CHECK(accounts.directory.wait_for("app").failure.find("a test says so") != std::string::npos);
}

}  // namespace
}  // namespace cistern::monitor
