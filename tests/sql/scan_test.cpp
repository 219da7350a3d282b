#include <doctest/doctest.h>

#include <random>

#include "tests/sql/shop.hpp"

namespace cistern::sql {
namespace {

TEST_CASE("a key drops spacing and comments, and keeps literals") {
  const Shop shop;
  const std::string key = shop.scanned("SELECT qty FROM item WHERE id = 1").key;
  CHECK(key == shop.scanned("SELECT  qty\nFROM item /* a /* nested */ one */ WHERE id=1 -- end").key);
  CHECK(key != shop.scanned("SELECT qty FROM item WHERE id = 2").key);
  CHECK(shop.scanned("SELECT 'a  b'").key != shop.scanned("SELECT 'a b'").key);
  CHECK(shop.scanned("SELECT $a$ -- x $a$").key != shop.scanned("SELECT $a$ -- y $a$").key);
  CHECK(shop.scanned("SELECT 1 FROM t WHERE a = 'x'").shape == shop.scanned("SELECT 2 FROM t WHERE a='y'").shape);
}

TEST_CASE("MySQL's key keeps a select list's spelling and what a comment runs") {
  const Shop shop(Engine::mysql);
  CHECK(shop.scanned("SELECT a+1 FROM t").key != shop.scanned("SELECT a + 1 FROM t").key);
  CHECK(shop.scanned("SELECT a FROM t WHERE b=1").key == shop.scanned("SELECT a FROM t  WHERE b = 1").key);
  CHECK(shop.scanned("SELECT a FROM t /*! LIMIT 1 */").key != shop.scanned("SELECT a FROM t /*! LIMIT 2 */").key);
}

TEST_CASE("a key is a statement with the same key") {
  constexpr std::array pieces{"SELECT", "FROM", " ", "\n", "a", "1", "'x'", "\"y\"", "(",     ")", ",",
                              ".",      "=",    "<", "-",  "/", "*", "e",   "$1",    "/* */", ";", "-- \n"};
  std::mt19937 random(1);
  const Shop shop;
  for (int round = 0; round < 5000; ++round) {
    std::string text;
    for (int count = 0; count < 8; ++count) text += pieces[random() % pieces.size()];
    const std::string key = shop.scanned(text).key;
    CAPTURE(text);
    CHECK((key.starts_with('\0') || shop.scanned(key).key == key));
  }
}

}  // namespace
}  // namespace cistern::sql
