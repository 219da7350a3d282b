#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/model/database.hpp"

namespace cistern::model {

struct Answer {
  std::vector<std::string> values;  // The first of each row.
  std::string error;
  std::map<int, int> committed;  // As in `SqlSession`. Only a `Client` fills it in.
};

// The client's end of a protocol. Each member that takes `input` consumes what it has understood of it.
class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;

  // Gives the next bytes of the login, if any are due.
  virtual std::string log_in(std::string& input) = 0;
  virtual std::string query(const std::string& sql) = 0;
  // The text's last word becomes a parameter. The statement is prepared at its first use.
  virtual std::string execute(const std::string& sql) = 0;
  // Nothing until the oldest statement's answer is whole.
  virtual std::optional<Answer> take_answer(std::string& input) = 0;

  std::string user = "app";
  std::string secret = password;
  bool is_logged_in = false;
  std::string login_error;
  std::string cancel_key;  // As `Identity` has it.
};

std::unique_ptr<Driver> make_driver(Engine engine);

// The bytes of COM_STMT_EXECUTE, with one integer unless there is none.
enum class Types : std::uint8_t { given, left_out };
std::string mysql_execute(std::uint32_t statement, std::optional<int> value, Types types = Types::given,
                          bool cursor = false);
// The arguments of a Bind with one text parameter.
std::string postgres_arguments(const std::string& value);

}  // namespace cistern::model
