#include "protocol/postgres/messages.hpp"
#include "tests/fuzz/target.hpp"
#include "tests/fuzz/wire.hpp"

namespace cistern {
namespace {

using namespace std::string_literals;
namespace wire = protocol::postgres;
using wire::encode;

std::string result() {
  std::string row = "\0\x28"s;
  for (const std::string& value : session::fuzz_row()) {
    protocol::put_big_endian(row, value.size(), 4);
    row += value;
  }
  return encode('D', row) + encode('C', "SELECT 1\0"s);
}

std::string answer(std::string& input) {
  static const std::map<char, std::string> replies{{'Q', encode('T', "\0\0"s) + result() + encode('Z', "I")},
                                                   {'P', encode('1', {})},
                                                   {'B', encode('2', {})},
                                                   {'C', encode('3', {})},
                                                   {'D', encode('T', "\0\0"s)},
                                                   {'E', result()},
                                                   {'S', encode('Z', "I")}};
  std::string output;
  for (auto message = wire::peek(input); message && message->complete() && message->size > 0;
       message = wire::peek(input)) {
    if (replies.contains(message->type)) output += replies.at(message->type);
    input.erase(0, message->size);
  }
  return output;
}

}  // namespace

void fuzz(std::string_view input) {
  const std::string read = "SELECT qty FROM item WHERE id = $1\0\0\0"s;
  const std::string one = "\0\0\0\1\0\0\0\1\x31\0\0"s;
  const std::string run = encode('D', "P\0"s) + encode('E', "\0\0\0\0\0"s) + encode('S', {});
  static const session::Wire postgres{
      .engine = Engine::postgres,
      .client_login = "\0\0\0\x12\0\3\0\0user\0app\0\0"s,
      .login_ok = encode('R', "\0\0\0\0"s) + encode('K', "\0\0\0\1pass"s) + encode('Z', "I"),
      .requests = {encode('P', '\0' + read) + encode('B', "\0\0"s + one) + run, encode('P', "s\0"s + read),
                   encode('B', "\0s\0"s + one) + run, encode('B', "p\0s\0"s + one), encode('E', "p\0\0\0\0\1"s),
                   encode('D', "Ss\0"s), encode('C', "Ss\0"s), encode('H', {}), encode('S', {}), encode('c', {})},
      .frame = [](std::uint8_t type, std::string_view body) { return encode(static_cast<char>(type), body); },
      .query = wire::encode_query,
      .answer = answer};
  session::play(postgres, input);
}

}  // namespace cistern
