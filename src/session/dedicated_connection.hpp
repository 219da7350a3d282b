#pragma once

#include "session/context.hpp"

namespace cistern::session {

// The form of a session's server connection for a relayed login: one connection, for the session's life.
class DedicatedConnection : public virtual policy::ServerConnection {
 public:
  explicit DedicatedConnection(SessionContext& context) : context_(context) {}

  void connect() { context_.wants_server = true; }
  void set_id(std::uint64_t id) { id_ = id; }

  Refusal take_refusal() final { return {}; }
  [[nodiscard]] bool is_attached() const final { return true; }
  [[nodiscard]] std::uint64_t id() const final { return id_; }
  void sent(const analysis::Plan& /*plan*/, std::span<const analysis::Parameter> /*parameters*/) final {}
  void answered(const analysis::Plan& /*plan*/, policy::Verdict /*verdict*/, std::uint32_t /*results*/) final {}
  void answered_locally(const analysis::Plan& /*plan*/) final {}
  void settings_changed() final {}
  void ran_new_code() final {}

  [[nodiscard]] bool follows_new_defaults() const final { return false; }
  [[nodiscard]] bool has_old_privileges() const final { return false; }
  [[nodiscard]] bool needs_prepare_state() const final { return false; }
  [[nodiscard]] bool offers_replicas() const final { return false; }
  [[nodiscard]] bool would_pin_for_good(const analysis::Effects& /*effects*/) const final { return false; }

  [[nodiscard]] bool has_pooled_connection() const final { return false; }
  [[nodiscard]] bool survives_outage() const final { return false; }
  [[nodiscard]] bool is_down() const final { return false; }
  [[nodiscard]] bool is_portable() const final { return false; }
  [[nodiscard]] policy::PortableSession describe_session() const final { return {}; }
  void run_in_background(const policy::RefreshRequest& /*request*/, const policy::OnRefreshed& /*done*/) final {}

  [[nodiscard]] bool is_acquiring() const final { return false; }
  [[nodiscard]] bool is_in_use() const final { return context_.wants_server; }
  [[nodiscard]] bool can_be_lost() const final { return false; }
  void lost() final {}
  [[nodiscard]] bool awaits_release() const final { return false; }
  bool release_if_idle(Client /*client*/) final { return false; }
  [[nodiscard]] bool is_saving_state() const final { return false; }
  bool handle_interrupts() final { return false; }
  [[nodiscard]] bool runs_only_reads() const final { return false; }
  void interrupt() final {}
  [[nodiscard]] bool user_was_removed() const final { return false; }
  [[nodiscard]] std::string_view pin_reason() const final { return {}; }

 private:
  Availability attach(Host /*host*/) final { return Availability::ready; }

  SessionContext& context_;
  std::uint64_t id_ = 0;
};

}  // namespace cistern::session
