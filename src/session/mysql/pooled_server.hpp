#pragma once

#include "pool/lease.hpp"
#include "pool/mysql/settings.hpp"
#include "session/mysql/carried_state.hpp"
#include "session/mysql/pooled_statements.hpp"
#include "session/mysql/server.hpp"

namespace cistern::session::mysql {

// Connections that other clients use too.
class PooledServer final : public Server, public pool::PoolLease {
 public:
  PooledServer(SessionState& state, pool::Logins& logins);

  // Once a client has proved its password. The session has no policy until one of the next two.
  void start_session(const policy::Account& account, pool::Secret secret);
  // Each tells the client that it is logged in, and starts the policy.
  void accept_client(const pool::LoginResult& login);
  void accept_after_reset(pool::LoginResult login, pool::mysql::Reset reset, const policy::Settings* before);

  std::unique_ptr<Login> start_login() override;
  std::unique_ptr<Login> start_background_login() override;
  std::unique_ptr<Login> change_user(const wire::ChangeUser& change) override;
  Step reset(const wire::Packet& packet) override;
  std::optional<Step> kill(const wire::Packet& packet, std::uint64_t id, bool ends_connection) override;
  void keep_for_good() override;

  [[nodiscard]] bool may_have_warnings() const override {
    return Server::may_have_warnings() || !carried_.warnings().empty();
  }
  void hit_served() override { carried_.hit_served(); }
  // Another client may have given the server's statement other types.
  [[nodiscard]] bool needs_types(const Prepared& prepared) const override { return !prepared.types.empty(); }
  [[nodiscard]] bool needs_prepare_state() const override { return true; }

  [[nodiscard]] std::optional<Refusal> refusal_to_prepare(const wire::Packet& packet) const override;
  void will_prepare(Prepared& prepared) override { statements_.will_prepare(prepared); }
  std::uint32_t prepared(Prepared& prepared, std::uint32_t server_id) override {
    return statements_.prepared(prepared, server_id);
  }
  Step send_for_statement(const wire::Packet& packet, Prepared& prepared) override {
    return statements_.send(packet, prepared);
  }
  Step statement_command(const wire::Packet& packet, Prepared* prepared) override {
    return statements_.command(packet, prepared);
  }

  void saw_insert_id() override { carried_.saw_insert_id(); }
  void saw_gtid(std::string_view gtid) override { carried_.saw_gtid(gtid); }
  void command_finished(bool succeeded) override;

 private:
  bool& reports_gtids() override { return connection().reports_gtids; }
  std::optional<std::uint64_t> found_rows_to_replay() override { return carried_.found_rows_to_replay(); }

  std::optional<Step> intercept(const wire::Packet& packet, Statement& statement) override;
  Availability set_up(const Statement& statement) override;
  [[nodiscard]] std::optional<SettingsKey> settings_key() const override;
  [[nodiscard]] bool is_quiet() const override { return channel_.is_quiet(); }
  [[nodiscard]] bool holds_connection() const override;
  [[nodiscard]] bool awaits_begin() const override {
    return state_.context.policy && state_.policy().transaction().awaits_begin();
  }
  [[nodiscard]] bool goes_on_lingering(const analysis::Effects& effects) const override {
    return effects.reads_diagnostics;
  }
  void ask_about_pins() override;
  bool save_session_state() override;
  void connection_left() override;
  void settings_lost() override {
    if (state_.context.policy) state_.policy().lose_settings();
  }

  // Each returns true if it has asked the server for the settings.
  bool save_settings();
  bool save_settings_before_reset();

  CarriedState carried_{state_, *this};
  PooledStatements statements_{state_, *this, late_};
};

}  // namespace cistern::session::mysql
