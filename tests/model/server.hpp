#pragma once

#include <memory>
#include <string>

#include "tests/model/database.hpp"

namespace cistern::model {

// The server's end of one connection. It takes a message only when it is told to.
class Server {
 public:
  explicit Server(Database& database) : sql(database) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  virtual ~Server() = default;

  // False if no whole message is waiting.
  virtual bool step() = 0;

  SqlSession sql;
  std::string input;
  std::string output;
  bool has_closed = false;
};

std::unique_ptr<Server> make_postgres_server(Database& database);
std::unique_ptr<Server> make_mysql_server(Database& database);

inline std::unique_ptr<Server> make_server(Database& database) {
  return database.engine == Engine::postgres ? make_postgres_server(database) : make_mysql_server(database);
}

}  // namespace cistern::model
