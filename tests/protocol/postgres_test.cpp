#include <doctest/doctest.h>

#include "protocol/postgres/messages.hpp"

namespace cistern::protocol::postgres {
namespace {

using namespace std::string_literals;
using Kind = Parameter::Kind;

TEST_CASE("a run of rows ends before any other message, and before a row that is not whole") {
  const std::string rows = encode('D', "ab") + encode('D', "c");
  std::string after;
  SUBCASE("the end of the input") {}
  SUBCASE("another message") { after = encode('C', "SELECT 2") + encode('D', "d"); }
  SUBCASE("part of a row") { after = encode('D', "def").substr(0, 6); }
  SUBCASE("a senseless length") { after = std::string("D\0\0\0\1", 5); }
  const std::string input = rows + after;
  CHECK(leading_rows(input).bytes == rows);
  CHECK(leading_rows(input).rows == 2);
}

TEST_CASE("a startup packet names its user, and the database defaults to the user") {
  const std::string packet = "\0\0\0\x12\0\3\0\2user\0app\0\0"s;
  const auto startup = decode_startup(packet);
  REQUIRE(startup);
  CHECK(std::string(startup->database) == "app");
  CHECK_FALSE(decode_startup(packet.substr(0, packet.size() - 1)));
  CHECK(decode_startup("\0\0\0\x08\x04\xd2\x16\x2f"s)->kind == Startup::Kind::tls);
  CHECK(decode_startup("\0\0\0\x08\0\2\0\0"s)->kind == Startup::Kind::unsupported_version);
}

TEST_CASE("a UUID parameter is not taken for the text that it was sent as") {
  std::vector<Parameter> out;
  REQUIRE(decode_parameters("\0\0\0\1\0\0\0\1A\0\0"s, "\0\0\x0b\x86"s, out));
  CHECK(out.at(0).kind == Kind::uuid);
}

TEST_CASE("parameters are decoded by their declared type and format") {
  const std::string types = "\0\0\0\x15\0\0\0\x14\0\0\0\x19\0\0\2\xbd"s;  // int2, int8, text, float8.
  const std::string arguments =
      "\0\5\0\1\0\0\0\0\0\0\0\1\0\5"
      "\0\0\0\2\xff\xfe\0\0\0\2"
      "42\xff\xff\xff\xff\0\0\0\1"
      "7\0\0\0\4\0\0\0\1\0\0"s;
  std::vector<Parameter> out;
  REQUIRE(decode_parameters(arguments, types, out));
  REQUIRE(out.size() == 5);
  CHECK(out[0].integer == -2);
  CHECK(out[1].integer == 42);
  CHECK(out[2].kind == Kind::null);
  CHECK(out[3].kind == Kind::other);
  CHECK(out[4].kind == Kind::binary);
  for (std::size_t size = 0; size < arguments.size(); ++size) {
    CHECK_FALSE(decode_parameters(arguments.substr(0, size), types, out));
  }
}

TEST_CASE("a Parse survives encoding, and no shorter or longer one decodes") {
  const std::string types = "\0\0\0\x17"s;
  const std::string bytes = encode(Parse{"name", "SELECT $1", types});
  const auto message = peek(bytes);
  REQUIRE(message->complete());
  CHECK(std::string(decode_parse(message->body())->text) == "SELECT $1");
  CHECK_FALSE(decode_parse(std::string(message->body()) + "x"));
  for (std::size_t size = 0; size < message->body().size(); ++size) {
    CHECK_FALSE(decode_parse(message->body().substr(0, size)));
  }
}

}  // namespace
}  // namespace cistern::protocol::postgres
