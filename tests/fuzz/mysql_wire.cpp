#include "protocol/mysql/answers.hpp"
#include "protocol/mysql/packets.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/fuzz/wire.hpp"

namespace cistern {
namespace {

using namespace std::string_literals;
namespace wire = protocol::mysql;
using wire::frame;
using wire::status::autocommit;

std::string reply_to(std::uint8_t command) {
  const std::string column = wire::column_payload("a", wire::ColumnType::text);
  const std::string end = wire::eof_payload(autocommit);
  std::string row;
  for (const std::string& value : session::fuzz_row()) wire::put_string(row, value);
  switch (command) {
    case 0x03:
    case 0x17: return frame(1, "\1") + frame(2, column) + frame(3, end) + frame(4, row) + frame(5, end);
    case 0x16: return frame(1, wire::prepared_payload(1, 0, 1)) + frame(2, column) + frame(3, end);
    case 0x18:
    case 0x19: return {};
    default: return frame(1, wire::ok_payload(autocommit));
  }
}

std::string answer(std::string& input) {
  std::string output;
  for (auto packet = wire::peek(input); packet && packet->complete(); packet = wire::peek(input)) {
    output += reply_to(packet->marker());
    input.erase(0, packet->size);
  }
  return output;
}

}  // namespace

void fuzz(std::string_view input) {
  static const session::Wire mysql{
      .engine = Engine::mysql,
      .client_login =
          frame(1, "\x09\x82\x0f\0\0\0\0\1\x2d"s + std::string(23, '\0') + "app\0\0shop\0mysql_native_password\0"s),
      .greeting = frame(0, "\n8.4.0\0\1\0\0\0nnnnnnnn\0\x09\x82\x2d\2\0\x0f\x09\x15"s + std::string(10, '\0') +
                               "nnnnnnnnnnnn\0mysql_native_password\0"s),
      .login_ok = frame(2, wire::ok_payload(autocommit)),
      .requests = {frame(0, "\x16SELECT qty FROM item WHERE id = ?"),
                   frame(0, "\x17\1\0\0\0\0\1\0\0\0\0\1\3\0\1\0\0\0"s), frame(0, "\x17\1\0\0\0\0\1\0\0\0\0\0\1\0\0\0"s),
                   frame(0, "\x18\1\0\0\0\0\0long"s), frame(0, "\x19\1\0\0\0"s), frame(0, "\x1c\1\0\0\0\1\0\0\0"s),
                   frame(0, "\2shop"), frame(0, "\x1f"), frame(0, "\x11\x61\0\0shop\0\x2d\0mysql_native_password\0"s)},
      .frame = frame,
      .query = [](std::string_view text) { return frame(0, '\3' + std::string(text)); },
      .answer = answer};
  session::play(mysql, input);
}

}  // namespace cistern
