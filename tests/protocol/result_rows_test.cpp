#include "protocol/result_rows.hpp"

#include <doctest/doctest.h>

#include <vector>

#include "protocol/mysql/answers.hpp"
#include "protocol/mysql/packets.hpp"
#include "protocol/postgres/messages.hpp"

namespace cistern::protocol {
namespace {

using namespace std::string_literals;

// Empty if the reply cannot be read.
std::vector<Parameter> last_row(std::string_view reply, const ResultFormat& format) {
  std::vector<Parameter> last;
  const bool is_read = for_each_row(reply, format, [&](std::span<const Parameter> row) {
    last.assign(row.begin(), row.end());
    return true;
  });
  return is_read ? last : std::vector<Parameter>();
}

TEST_CASE("the hashes of rows tell another order from other rows, and ignore the rest of a reply") {
  for (const Engine engine : {Engine::postgres, Engine::mysql}) {
    const auto hashes = [engine](std::string_view letters, std::uint16_t status = 0) {
      const bool is_mysql = engine == Engine::mysql;
      const std::string end =
          is_mysql ? mysql::frame(0, mysql::eof_payload(status)) : postgres::encode('C', std::to_string(status));
      std::string reply = is_mysql ? mysql::frame(0, "\1") + mysql::frame(0, "column") + end : "";
      for (const char letter : letters)
        reply += is_mysql ? mysql::frame(0, "\1"s + letter) : postgres::encode('D', {&letter, 1});
      return hash_rows(reply + end, engine);
    };
    CHECK(hashes("ab").in_order == hashes("ab", 1).in_order);
    CHECK(hashes("ab").in_order != hashes("ba").in_order);
    CHECK(hashes("ab").in_any_order == hashes("ba").in_any_order);
    CHECK(hashes("aab").in_any_order != hashes("abb").in_any_order);
    CHECK(hashes("aa").in_any_order != hashes("bb").in_any_order);
  }
}

TEST_CASE("a PostgreSQL field has the format that the Bind asked for") {
  const std::string reply = postgres::encode('D', "\0\3\0\0\0\1a\0\0\0\1b\xff\xff\xff\xff"s);
  const std::string one_value = "\0\1\0\1\0\1\0\0\0\1x"s;
  const std::vector<Parameter> row =
      last_row(reply, result_format(Engine::postgres, true, one_value + "\0\3\0\0\0\1\0\0"s));
  REQUIRE(row.size() == 3);
  CHECK(row[0].kind == Parameter::Kind::text);
  CHECK((row[1].kind == Parameter::Kind::binary && row[1].bytes == "b"));
  CHECK(row[2].kind == Parameter::Kind::null);
  CHECK(last_row(reply, result_format(Engine::postgres, true, one_value + "\0\1\0\1"s)).at(0).kind ==
        Parameter::Kind::binary);
  CHECK(last_row(reply.substr(0, reply.size() - 1), {}).empty());
}

TEST_CASE("a MySQL binary row is read past NULLs and fields of every size") {
  using enum mysql::ColumnType;
  std::string head = mysql::frame(1, "\4");
  for (const mysql::ColumnType type : {text, float64, text, tiny})
    head += mysql::frame(2, mysql::column_payload("c", type));
  const std::string payload = "\0\4"s + "12345678\2ab\xfe";
  const ResultFormat format = result_format(Engine::mysql, true, {});
  const std::string reply = head + mysql::frame(3, payload) + mysql::frame(4, mysql::eof_payload(0));
  const std::vector<Parameter> row = last_row(reply, format);
  REQUIRE(row.size() == 4);
  CHECK(row[0].kind == Parameter::Kind::null);
  CHECK(row[2].bytes == "ab");
  CHECK(row[3].integer == -2);
  CHECK(last_row(head + mysql::frame(3, payload.substr(0, 5)), format).empty());
}

}  // namespace
}  // namespace cistern::protocol
