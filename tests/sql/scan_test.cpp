#include <doctest/doctest.h>

#include <array>
#include <random>

#include "sql/scan.hpp"

namespace cistern::sql {
namespace {

Scan scanned(std::string_view text, const Syntax& syntax = {}) {
  Scan result;
  scan(text, syntax, result);
  return result;
}

TEST_CASE("a key drops spacing and comments, and keeps literals") {
  const std::string key = scanned("SELECT qty FROM item WHERE id = 1").key;
  CHECK(key == scanned("SELECT  qty\nFROM item /* a /* nested */ one */ WHERE id=1 -- end").key);
  CHECK(key != scanned("SELECT qty FROM item WHERE id = 2").key);
  CHECK(scanned("SELECT 'a  b'").key != scanned("SELECT 'a b'").key);
  CHECK(scanned("SELECT $a$ -- x $a$").key != scanned("SELECT $a$ -- y $a$").key);
  CHECK(scanned("SELECT 1 FROM t WHERE a = 'x'").shape == scanned("SELECT 2 FROM t WHERE a='y'").shape);
}

TEST_CASE("MySQL's key keeps a select list's spelling and what a comment runs") {
  const auto key = [](std::string_view text) { return scanned(text, {Engine::mysql, true}).key; };
  CHECK(key("SELECT a+1 FROM t") != key("SELECT a + 1 FROM t"));
  CHECK(key("SELECT a FROM t WHERE b=1") == key("SELECT a FROM t  WHERE b = 1"));
  CHECK(key("SELECT a FROM t /*! LIMIT 1 */") != key("SELECT a FROM t /*! LIMIT 2 */"));
}

TEST_CASE("a key is a statement with the same key") {
  constexpr std::array pieces{"SELECT", "FROM", " ", "\n", "a", "1", "'x'", "\"y\"", "(",     ")", ",",
                              ".",      "=",    "<", "-",  "/", "*", "e",   "$1",    "/* */", ";", "-- \n"};
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string text;
    for (int count = 0; count < 8; ++count) text += pieces[random() % pieces.size()];
    const std::string key = scanned(text).key;
    CAPTURE(text);
    CHECK((key.starts_with('\0') || scanned(key).key == key));
  }
}

}  // namespace
}  // namespace cistern::sql
