#include "sql/digest.hpp"

#include <doctest/doctest.h>

namespace cistern::sql {

TEST_CASE("ProxySQL's spelling keeps the spacing of operators, and shortens lists") {
  const auto spelled = [](std::string_view text) {
    return proxysql_text(Tokens(text, {Engine::mysql, true, Encoding::utf8, DoubleQuotes::string}), 100);
  };
  CHECK(spelled("SELECT k, c FROM t WHERE id IN (1, 2, 3, 4) AND v = 5") ==
        "SELECT k,c FROM t WHERE id IN (?,?,?,...) AND v = ?");
  CHECK(spelled("select a  ,b\nfrom t where a=1 and b > -2 and c in( 1 ,2,3 );") ==
        "select a,b from t where a=? and b > ? and c in(?,?,?)");
  CHECK(spelled("/* s3cret */ SELECT 1 + 2, a - 1, f('s3cret', \"s3cret\", 1, 2, 3, 4, b)") ==
        "SELECT ?+?,a ?,f(?,?,?,...,b)");
  CHECK(spelled("SELECT 1, 2, 3, 4, k * 2, k*-1, k+1, CASE WHEN a THEN -1 END, f(1, -2, 3, -4)") ==
        "SELECT ?,?,?,?,k *?,k*?,k+?,CASE WHEN a THEN ? END,f(?,?,?,...)");
  CHECK(spelled("SELECT a FROM t WHERE b = 's3cret").find("s3cret") == std::string::npos);
  CHECK(spelled("SELECT " + std::string(200, 'a')).size() == 100);
}

}  // namespace cistern::sql
