#pragma once

#include "session/dedicated_connection.hpp"
#include "session/mysql/server.hpp"

namespace cistern::session::mysql {

class DedicatedServer final : public Server, public DedicatedConnection {
 public:
  explicit DedicatedServer(SessionState& state) : Server(state), DedicatedConnection(state.context) {}

  // After a login, COM_CHANGE_USER or COM_RESET_CONNECTION.
  void restarted(invalidation::Stamp login_began);
  void restart_failed();

  std::unique_ptr<Login> start_login() override;
  std::unique_ptr<Login> change_user(const wire::ChangeUser& change) override;
  Step reset(const wire::Packet& packet) override { return forward(packet, Shape::results, Purpose::reset); }
  void say_goodbye(const wire::Packet& packet) override { channel_.forward(packet); }

  void types_not_sent(Prepared& prepared, const wire::Packet& packet) override {
    prepared.unsent_types.assign(packet.bytes);
  }
  [[nodiscard]] bool needs_types(const Prepared& prepared) const override { return !prepared.unsent_types.empty(); }
  std::uint32_t prepared(Prepared& prepared, std::uint32_t server_id) override {
    return state_.statements.next_id(prepared.server_id = server_id);
  }
  Step send_for_statement(const wire::Packet& packet, Prepared& prepared) override {
    return channel_.forward_with_id(packet, prepared.server_id);
  }
  Step statement_command(const wire::Packet& packet, Prepared* prepared) override;
  void command_finished(bool succeeded) override;

  std::string nonce;  // The server's latest.

 private:
  Availability set_up(const Statement& statement) override;
  // Returns false if the command must wait for that.
  bool ensure_prepared(Prepared& prepared);
  bool update_diagnostics(const analysis::Plan& plan);
  bool& reports_gtids() override { return reports_gtids_; }
  std::optional<std::uint64_t> found_rows_to_replay() override { return state_.diagnostics.found_rows; }

  bool reports_gtids_ = false;
};

}  // namespace cistern::session::mysql
