#pragma once

#include "pool/lease.hpp"
#include "session/postgres/carried_sequences.hpp"
#include "session/postgres/login_name.hpp"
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
  void keep_statement(Prepared& prepared) override;
  void placed(std::uint64_t key, const Columns* columns) override;
  void deallocated_all() override { connection().statements.clear(); }
  [[nodiscard]] bool needs_prepare_state() const override { return false; }
  [[nodiscard]] const std::string* substitute() const override { return sequences_.substitute(); }
  [[nodiscard]] std::string own_report(const wire::Message& report) const override { return name_.own_report(report); }
  void sent(const analysis::Plan& plan, std::span<const analysis::Parameter> parameters) override;
  void answered(const analysis::Plan& plan, policy::Verdict verdict, std::uint32_t results) override;
  void ran_new_code() override;

 private:
  void send_deferred(const policy::Deferred& statement) override;
  Availability set_up(const Statement& statement) override;
  [[nodiscard]] std::optional<SettingsKey> settings_key() const override;
  std::string prepare_deferred(std::string_view name, Prepared& prepared, std::string& messages) override;
  [[nodiscard]] bool is_quiet() const override { return pipeline_.is_quiet(); }
  [[nodiscard]] bool holds_connection() const override {
    return pipeline_.status != 'I' && !deferred().has_transaction();
  }
  [[nodiscard]] bool goes_on_lingering(const analysis::Effects& /*effects*/) const override {
    return sequences_.are_unsaved();
  }
  bool complete_statement() override { return name_.restore(); }
  void ask_about_pins() override;
  bool save_session_state() override;
  void connection_left() override {
    state_.statements.forget_server();
    sequences_.connection_left();
  }
  void settings_lost() override {
    if (state_.context.policy) state_.policy().lose_settings();
  }

  void prepare_to_deallocate(const analysis::Effects& effects);
  // Returns false if the client's own Parse is to be sent.
  bool parse_under_own_name(std::string_view name, const PreparedPtr& prepared);
  // Prepares it on the connection, and returns its name there. With `relay`, that is the client's own Parse.
  std::string place(const PreparedPtr& prepared, std::uint64_t key, Disposition disposition);

  CarriedSequences sequences_{pipeline_, *this};
  LoginName name_{state_};
};

}  // namespace cistern::session::postgres
