// A session in MySQL's protocol. It takes one command at a time; those that a client sends ahead wait in its input.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/reply.hpp"
#include "session/session.hpp"

namespace cistern::session::mysql {

namespace wire = protocol::mysql;

class MysqlSession final : public Session {
 public:
  MysqlSession(Desk& desk, cache::Waker waker);

 private:
  enum class Phase : std::uint8_t { greeting, login, commands };

  struct Prepared {
    std::string text;
    Statement statement;
    std::uint16_t parameter_count = 0;
    std::string types;  // As the client last gave them.
    // The execution that gave those types, if it was a hit: the server has yet to learn them.
    std::string unsent_types;
    bool has_long_data = false;
    bool has_cursor = false;
    bool may_be_gone = false;
  };

  // Why a command was sent, which says what to do with its reply.
  enum class Purpose : std::uint8_t { plain, statement, prepare, login, reset, change_database, probe, hidden };

  // What the server would remember of reads that were hits.
  struct Unseen {
    std::optional<std::uint32_t> found_rows;
    bool last_statement = false;
  };

  // session.cpp: login and dispatch.
  Step step_client(std::string_view input) override;
  [[nodiscard]] std::string encode_fault(Fault fault, std::string_view text) const override;
  [[nodiscard]] bool is_filling() const override { return ticket_.fill && ticket_.fill->running(); }
  void refuse_fills(sql::Reason reason) override;
  bool ping() override;
  Step on_login(const wire::Packet& packet);
  bool awaits_first_catalog();
  Step on_command(const wire::Packet& packet);
  Step on_change_user(const wire::Packet& packet);
  Step forward(const wire::Packet& packet, wire::Reply::Shape shape, Purpose purpose = Purpose::plain);
  Step pass(const wire::Packet& packet);
  void expect(wire::Reply::Shape shape, Purpose purpose);
  Step inject(std::string_view command, Purpose purpose = Purpose::hidden);

  // statements.cpp: commands that carry or name a statement.
  Step on_query(const wire::Packet& packet);
  Step on_prepare(const wire::Packet& packet);
  Step on_execute(const wire::Packet& packet);
  Step on_statement_command(const wire::Packet& packet);
  Prepared* find_prepared(const wire::Packet& packet);
  std::optional<Step> offer(const wire::Packet& packet, Statement& statement, const Request& request);
  Step obey(Action action);
  void serve(const cache::Entry& entry);
  Step replay_hits();

  // replies.cpp: what the server says.
  std::size_t step_server(std::string_view input) override;
  std::size_t on_greeting(const wire::Packet& packet);
  void route(std::string_view bytes);
  void on_ending(const wire::Ending& ending);
  void finish(bool succeeded);
  void finish_prepare(bool succeeded);
  void finish_login(bool succeeded);
  [[nodiscard]] sql::Syntax reported_syntax() const;

  Phase phase_ = Phase::greeting;
  Identity identity_;
  std::string next_user_;  // Until the server accepts the login.
  std::uint64_t capabilities_ = 0;
  cache::Stamp login_began_{};
  std::shared_ptr<std::atomic<bool>> catalog_loaded_;
  cache::Instant catalog_deadline_;

  boost::unordered_flat_map<std::uint32_t, std::unique_ptr<Prepared>> prepared_;
  std::size_t prepared_bytes_ = 0;
  std::unique_ptr<Prepared> preparing_;
  std::uint32_t last_prepared_ = 0;

  wire::Reply reply_;
  Purpose purpose_ = Purpose::plain;
  Ticket ticket_;
  std::vector<std::string> probe_row_;
  std::uint16_t status_ = 0;
  bool status_certain_ = false;
  bool has_diagnostics_ = false;  // The server may be keeping a warning or an error.
  bool reply_warned_ = false;
  Unseen unseen_;

  std::uint8_t next_sequence_ = 0;  // For a packet of Cistern's own to the client.
  bool last_was_error_ = false;
  bool uploading_ = false;
  bool client_continues_ = false;
  std::size_t client_left_ = 0;
  std::size_t server_left_ = 0;
};

}  // namespace cistern::session::mysql
