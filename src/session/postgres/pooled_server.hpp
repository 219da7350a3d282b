#pragma once

#include "pool/lease.hpp"
#include "session/postgres/server.hpp"

namespace cistern::session::postgres {

// Connections that other clients use too. A named statement has another name on each, and is prepared where needed.
class PooledServer final : public Server, public pool::PoolLease {
 public:
  PooledServer(SessionState& state, pool::Logins& logins);

  // Ends a login: tells the client what the server told Cistern, and starts the policy.
  void accept_client(const pool::LoginResult& login, const std::string& application);

  std::unique_ptr<Login> start_login(const wire::Startup& startup, std::string_view packet) override;
  std::unique_ptr<Login> start_cancel(const wire::Startup& startup, std::string_view packet) override;
  std::unique_ptr<Login> start_background_login() override;
  void send_parse(const wire::Message& message, std::string_view name, const PreparedPtr& prepared) override;
  void send_for_statement(const wire::Message& message, std::string_view name, const PreparedPtr& prepared) override;
  bool doubts_columns(Prepared& prepared) override;
  void check_columns(const PreparedPtr& prepared) override;
  void described(Prepared& prepared, const wire::Message& message) override;
  void placed(std::uint64_t key, bool succeeded) override;
  void deallocated_all() override { connection().statements.clear(); }
  [[nodiscard]] bool needs_prepare_state() const override { return false; }

 private:
  bool set_up(const Statement& statement) override;
  [[nodiscard]] bool is_quiet() const override { return pipeline_.is_quiet(); }
  [[nodiscard]] bool holds_connection() const override { return pipeline_.status != 'I'; }
  bool save_session_state() override;
  void connection_left() override { state_.statements.forget_server(); }

  // Returns false if the client's own Parse is to be sent.
  bool parse_under_own_name(std::string_view name, const PreparedPtr& prepared);
  // Prepares it on the connection, and returns its name there.
  std::string place(const PreparedPtr& prepared, std::uint64_t key, Disposition disposition);
  void describe(const std::string& name, const PreparedPtr& prepared);

  SessionState& state_;
  Pipeline& pipeline_;
};

}  // namespace cistern::session::postgres
