#include "config/address.hpp"

#include <doctest/doctest.h>

#include "tests/rules/refusal.hpp"

namespace cistern::config {
namespace {

using rules::check_refusal;

Backend parse(std::string_view url) {
  Backend backend;
  parse_backend_url(url, backend);
  return backend;
}

std::string server(std::string_view url) { return to_string(parse(url).server); }

void check_url(std::string_view url, std::string_view expected) {
  const std::string message = check_refusal([&] { parse(url); }, expected);
  CHECK_MESSAGE(message.find("s3cret") == std::string::npos, message);
}

}  // namespace

TEST_CASE("URLs as providers print them are taken, and none is less secure than it says") {
  using enum Tls::Mode;
  for (const auto& [url, mode] : std::vector<std::pair<std::string, Tls::Mode>>{
           {"postgres://m@db/shop?channel_binding=require&options=endpoint%3Dep-1", require},
           {"postgres://m@db/shop?sslnegotiation=direct&connect_timeout=5&target_session_attrs=read-write", require},
           {"postgres://m@db/shop?pgbouncer=true&connection_limit=1&schema=public&application_name=web", prefer},
           {"postgres://db?user=m&password=s3cret&dbname=shop&ssl=true", require},
           {"mysql://m@db/shop?sslaccept=strict", verify_full},
           {"mysql://m@db/shop?ssl=%7B%22rejectUnauthorized%22:true%7D", verify_full},
           {"mysql://m@db/shop?tls=true&interpolateParams=true", verify_full},
           {"mysql://m@db/shop?useSSL=false&serverTimezone=UTC&reconnect=true", prefer},
       }) {
    const Backend backend = parse(url);
    CHECK(backend.tls.mode == mode);
    CHECK(backend.user.get() + backend.database == "mshop");
  }
  CHECK(parse("postgres://m@db?connect_timeout=3").connect_timeout == std::chrono::seconds(3));
  check_url("postgres://m:s3cret@db?target_session_attrs=standby", "target_session_attrs");
  check_url("postgres://m:s3cret@db?gssencmode=require", "gssencmode");
}

TEST_CASE("an address is a host and a port, or a path") {
  CHECK(parse_address("localhost:6432") == Address{.host = "localhost", .port = 6432});
  CHECK(parse_address("[::1]:65535") == Address{.host = "::1", .port = 65535});
  CHECK(to_string(parse_address("[::1]:1")) == "[::1]:1");
  CHECK(parse_address("/run/a:1", "/etc") == Address{.path = "/run/a:1"});
  CHECK(parse_address("run/a.sock", "/etc") == Address{.path = "/etc/run/a.sock"});
}

TEST_CASE("a bad address is refused") {
  for (const char* text : {"", "6432", ":6432", "localhost", "::1:6432", "[::1]", "[db]:1", "*:1", "a b:1"}) {
    check_refusal([&] { parse_address(text); }, "is not an address");
  }
  for (const char* text : {"db:", "db:0", "db:65536", "db:pg"}) {
    check_refusal([&] { parse_address(text); }, "from 1 to 65535");
  }
  CHECK(parse_address("/" + std::string(106, 'a')).path.size() == 107);
  check_refusal([] { parse_address("/" + std::string(107, 'a')); }, "limit of 107 bytes");
}

TEST_CASE("a URL gives the monitor's login") {
  const Backend backend = parse("postgres://mon%40corp:p%2Fa+s:s%25@db:5433/my%20shop");
  CHECK(backend.engine == Engine::postgres);
  CHECK(backend.server == Address{.host = "db", .port = 5433});
  CHECK(backend.user.get() == "mon@corp");
  CHECK(backend.password.get() == "p/a+s:s%");
  CHECK(backend.database == "my shop");
  CHECK(parse("mysql://m@db").database.empty());
}

TEST_CASE("the scheme gives the engine and the default port") {
  CHECK(server("postgresql://m@db/") == "db:5432");
  CHECK(server("MySQL://m@db") == "db:3306");
  CHECK(parse("mariadb://m@db").engine == Engine::mysql);
  CHECK(parse("mariadb://m@[::1]:7/shop").server == Address{.host = "::1", .port = 7});
}

TEST_CASE("a URL can name a Unix socket") {
  CHECK(server("postgres://m@/shop?host=/run/postgresql") == "/run/postgresql/.s.PGSQL.5432");
  CHECK(server("postgres://m@/shop?host=/run/a+b/&port=5433") == "/run/a+b/.s.PGSQL.5433");
  CHECK(server("postgres://m@%2Frun%2Fpg:5433/shop") == "/run/pg/.s.PGSQL.5433");
  CHECK(parse("postgres://m@/?socket=/run/.s.PGSQL.7").server == Address{.port = 7, .path = "/run/.s.PGSQL.7"});
  CHECK(parse("mysql://m@localhost/shop?socket=/run/my.sock").server == Address{.path = "/run/my.sock"});
}

TEST_CASE("a bad URL names its fault and never its password") {
  check_url("m:s3cret@db/shop", "must start with postgres://");
  check_url("host=db password=s3cret", "must start with postgres://");
  check_url("redis://m:s3cret@db", "must start with postgres://");
  check_url("postgres://m:s3cret@db?sslmod=require", R"(unknown URL option "sslmod")");
  check_url("postgres://m@db?pasword=s3cret", R"(unknown URL option "pasword")");
  check_url("postgres://m:s3cret@db:99999", "from 1 to 65535");
  check_url("postgres://m:s3cret@/shop", "no host");
  check_url("postgres://:s3cret@db", "no monitor account");
  check_url("mysql://m:s3cret@db?socket=my.sock", "absolute path");
  check_url("postgres://m:s3cret%00@db", "%00");
  check_url("postgres://m:s3cret@db:54x32/shop", "SCHEME://USER:PASSWORD@HOST:PORT");
  check_url("postgres://m:s3cret/shop", "SCHEME://USER:PASSWORD@HOST");
  for (const char* password : {"a@s3cret", "1/s3cret", "1?s3cret", "1#s3cret", "a@b/s3cret", "a@b?s3cret", "%s3cret"}) {
    check_url("postgres://m:" + std::string(password) + "@db/shop", "percent-encode");
  }
}

}  // namespace cistern::config
