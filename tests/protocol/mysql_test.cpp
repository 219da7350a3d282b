#include <doctest/doctest.h>

#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/handshake.hpp"
#include "protocol/mysql/reply.hpp"
#include "protocol/mysql/session_tracking.hpp"

namespace cistern::protocol::mysql {
namespace {

using namespace std::string_literals;
using Part = Reply::Part;

// What each packet is taken for, up to the one that ends the reply.
std::vector<Part> follow(Reply::Shape shape, std::uint64_t capabilities, const std::vector<std::string>& payloads) {
  std::string bytes;
  for (const std::string& payload : payloads) bytes += frame(1, payload);
  Reply reply(shape, capabilities);
  std::vector<Part> parts;
  for (std::string_view rest = bytes; !rest.empty() && !reply.done(); rest.remove_prefix(peek(rest)->size)) {
    parts.push_back(reply.next(*peek(rest)));
  }
  CHECK(reply.done());
  return parts;
}

const std::string eof = "\xfe\0\0\2\0"s;

TEST_CASE("a run of rows ends before anything that must be looked at") {
  const std::string rows = frame(1, "\1a") + frame(2, "\2bc");
  Reply reply(Reply::Shape::rows, 0);
  std::string after;
  SUBCASE("the end of the input") {}
  SUBCASE("the last packet") { after = frame(3, eof); }
  SUBCASE("an error") { after = frame(3, "\xff\1\1"); }
  SUBCASE("part of a row") { after = frame(3, "\3def").substr(0, 6); }
  SUBCASE("a row that goes on in the next packet") { after = "\xff\xff\xff\3" + std::string(max_payload, 'a'); }
  const std::string input = rows + after;
  const RowRun run = reply.next_rows(input);
  CHECK(run.bytes == rows);
  CHECK(run.rows == 2);
  CHECK(reply.rows() == 2);
}

TEST_CASE("neither a column count nor the rest of a long row starts a run") {
  const std::string packet = frame(1, "\1");
  CHECK(Reply(Reply::Shape::results, 0).next_rows(packet).rows == 0);
  Reply reply(Reply::Shape::rows, 0);
  reply.next(*peek("\xff\xff\xff\1a"));
  CHECK(reply.next_rows(packet).rows == 0);
}

TEST_CASE("tracked changes are read from an OK packet, and taken out of it") {
  const std::string change =
      "\0\x10\x09last_gtid\x05"
      "0-1-7"s;
  for (const std::string& text : {""s, "Rows matched: 1"s}) {
    const std::string shown = text.empty() ? "" : static_cast<char>(text.size()) + text;
    const std::string payload = "\0\1\0\x02\x40\0\0"s + static_cast<char>(text.size()) + text + "\x12" + change;
    const Ending ending = decode_ok(payload).value();
    CHECK(tracked_variable(payload, ending, "last_gtid") == "0-1-7");
    CHECK_FALSE(tracked_variable(payload, ending, "time_zone"));
    CHECK(without_tracking(payload, ending) == "\0\1\0\x02\0\0\0"s + shown);
  }
}

TEST_CASE("an error is read with or without its SQLSTATE") {
  const auto decoded = [](const std::string& payload) {
    const Error error = decode_error(payload);
    return std::to_string(error.code) + '/' + std::string(error.sql_state) + '/' + std::string(error.message);
  };
  CHECK(decoded(encode_error(0, 1213, "40001", "Deadlock").substr(header_size)) == "1213/40001/Deadlock");
  CHECK(decoded(encode_error(0, 1040, "", "Too many").substr(header_size)) == "1040/HY000/Too many");
  CHECK(decoded("\xff\x10\x04#4") == "1040/HY000/#4");
  CHECK(decoded("") == "0/HY000/");
}

TEST_CASE("an update's matched rows are read from its message") {
  const auto matched = [](const std::string& message) {
    std::string payload = "\0\1\0\2\0\0\0"s;
    if (!message.empty()) payload += static_cast<char>(message.size()) + message;
    return matched_rows(payload, decode_ok(payload).value());
  };
  // The length of this one is the code of a digit.
  CHECK(matched("Rows matched: 1234567  Changed: 1234  Warnings: 0") == 1234567);
  CHECK_FALSE(matched(""));
}

TEST_CASE("a result set ends at its EOF, or at the OK that replaces it") {
  CHECK(follow(Reply::Shape::results, 0, {"\1", "def", eof, "\0"s, eof}) ==
        std::vector{Part::other, Part::column, Part::ending, Part::row, Part::ending});
  CHECK(follow(Reply::Shape::results, capability::deprecate_eof, {"\1", "def", "\0"s, "\xfe\0\0\2\0\0\0"s}) ==
        std::vector{Part::other, Part::column, Part::row, Part::ending});
}

TEST_CASE("more results follow when the status says so, and a cursor's rows do not") {
  CHECK(follow(Reply::Shape::results, 0, {"\0\0\0\x0a\0\0\0"s, "\xff\1\1no"}) ==
        std::vector{Part::ending, Part::error});
  CHECK(follow(Reply::Shape::cursor, 0, {"\1", "def", "\xfe\0\0\x42\0"s, "unread"}).size() == 3);
  // A routine's own cursor.
  CHECK(follow(Reply::Shape::results, 0, {"\1", "def", "\xfe\0\0\x42\0"s, "\1x", eof}).at(3) == Part::row);
  CHECK(follow(Reply::Shape::cursor, 0, {"\1", "def", "\xfe\0\0\x4a\0"s, "\1x", eof}).at(3) == Part::row);
}

TEST_CASE("a row of 16 MB is no EOF, and its next packet is no error") {
  const std::string row = "\xfe" + std::string(max_payload - 1, 'x') + "\xff";
  CHECK(follow(Reply::Shape::rows, 0, {row, eof}) == std::vector{Part::row, Part::other, Part::ending});
}

TEST_CASE("a greeting loses the capabilities that cannot be followed") {
  const std::string payload =
      "\x0a"
      "11.4-MariaDB\0\7\0\0\0saltsalt\0\xfe\xff\x2d\2\0\xff\xff\x15\0\0\0\0\0\0\xff\0\0\0"s;
  const auto greeting = restrict_greeting(payload);
  REQUIRE(greeting);
  CHECK(greeting->is_mariadb);
  CHECK(greeting->connection_id == 7);
  CHECK(greeting->capabilities == 0x0C'19FF'F7DE);
  CHECK(restrict_greeting(greeting->payload)->payload == greeting->payload);
  CHECK_FALSE(restrict_greeting(payload.substr(0, payload.size() - 1)));
}

TEST_CASE("query attributes are skipped") {
  const std::string payload = "\3\1\1\0\1\xfe\0\1k\5valueSELECT 1"s;
  CHECK(std::string(*decode_query(payload, capability::query_attributes)) == "SELECT 1");
  CHECK_FALSE(decode_query(payload.substr(0, 12), capability::query_attributes));
}

TEST_CASE("an execution without types can be given them") {
  const std::string head = "\x17\1\0\0\0\0\1\0\0\0\2"s;
  const std::string types = "\3\0\xfd\0\5\0"s;
  const std::string values = "\xff\xff\xff\xff\0\0\0\0\0\0\0\x40"s;
  const std::string payload = head + '\0' + values;
  const auto execute = decode_execute(payload, 3, 0);
  REQUIRE(execute);
  CHECK(encode_with_types(*execute, types) == frame(0, head + '\1' + types + values));

  std::vector<Parameter> out;
  CHECK_FALSE(decode_parameters(*execute, {}, 0, out));
  REQUIRE(decode_parameters(*execute, types, 0, out));
  CHECK(out[0].integer == -1);
  CHECK(out[1].kind == Parameter::Kind::null);
  CHECK(out[2].integer == 2);
}

}  // namespace
}  // namespace cistern::protocol::mysql
