// The pooled form of a session's server connection, as far as it is the same for both protocols.
//
// A connection is checked out when something must be sent, and given back when the server is idle outside a
// transaction. Before that, settings that may have changed are read from it, so that another can be given the same.
#pragma once

#include <memory>
#include <optional>
#include <set>

#include "policy/server_connection.hpp"
#include "policy/worker_context.hpp"
#include "pool/changed_settings.hpp"
#include "pool/logins.hpp"
#include "pool/pins.hpp"
#include "pool/pool_access.hpp"

namespace cistern::pool {

class PoolLease : public virtual policy::ServerConnection {
 public:
  PoolLease(policy::WorkerContext& worker, PoolAccess& pool, Logins& logins, const cache::Waker& waker)
      : worker_(worker), pool_(pool), logins_(logins), waker_(waker) {}

  // For a client's login. Absent until the session is resumed, and asks again.
  std::optional<UserDirectory::Answer> find_user(const std::string& name);
  // One of the two at each login, before anything but `cancel_key` and `handle_interrupts`.
  void open(const Account& account, Secret secret, std::shared_ptr<const Settings> settings);
  // Returns false if Cistern has nothing to log in with. With `yields`, clients go first.
  bool open_in_background(const Account& account, std::shared_ptr<const Settings> settings, bool yields);
  // As after a login, but with these settings.
  void start_over(std::shared_ptr<const Settings> settings);
  // Null until the server has accepted this account under its present definitions.
  [[nodiscard]] std::shared_ptr<const LoginResult> known_login() const;
  const std::string& cancel_key() { return registration().key(); }

  // The pool's answers.
  void checked_out(PooledConnection& connection);
  void checkout_refused(Refusal refusal);
  // The statement that asked may have been cancelled, and then nothing takes the refusal.
  void forget_refusal() { refusal_.reset(); }
  void interrupted() { interrupting_ = false; }

  [[nodiscard]] Logins& logins() const { return logins_; }
  [[nodiscard]] const CheckoutRequest& request() const { return request_; }
  // Only while `is_attached`.
  [[nodiscard]] PooledConnection& connection() const { return *connection_; }
  void pin(PinReason reason);
  // Keeps the connection for a moment unless somebody wants it, since the next statement may spare a query.
  void linger();
  // For `set_up` to return.
  Availability refuse_statement(Refusal refusal) {
    refusal_ = std::move(refusal);
    return Availability::refused;
  }
  // Whether this client's last statement was also the connection's.
  [[nodiscard]] bool has_same_connection() const { return use_.same_connection; }

  Refusal take_refusal() final;
  [[nodiscard]] bool is_attached() const final { return connection_ != nullptr; }
  [[nodiscard]] std::uint64_t id() const final { return is_attached() ? connection_->server_connection : 0; }
  void sent(const analysis::Plan& plan, std::span<const analysis::Parameter> parameters) override;
  void answered(const analysis::Plan& plan, policy::Verdict verdict, std::uint32_t results) override;
  void answered_locally(const analysis::Plan& plan) final;
  void settings_changed() final { settings_.mark_unsaved(); }
  void ran_new_code() override;

  [[nodiscard]] bool follows_new_defaults() const final { return true; }
  [[nodiscard]] bool has_old_privileges() const final;
  [[nodiscard]] bool offers_replicas() const final { return true; }
  [[nodiscard]] bool would_pin_for_good(const analysis::Effects& effects) const final {
    return effects.pins.has(PinReason::unknown_code);
  }

  [[nodiscard]] bool has_pooled_connection() const final { return is_attached(); }
  [[nodiscard]] bool survives_outage() const final { return true; }
  [[nodiscard]] bool is_down() const final { return pool_.server_is_down(); }
  [[nodiscard]] bool is_portable() const final { return is_saved() && !deferred().has_settings(); }
  [[nodiscard]] policy::PortableSession describe_session() const final;
  void run_in_background(const policy::RefreshRequest& request, const policy::OnRefreshed& done) final {
    pool_.run_in_background(request, done);
  }

  [[nodiscard]] bool is_acquiring() const final { return phase_ == Phase::checking_out; }
  [[nodiscard]] bool is_in_use() const final { return is_attached(); }
  [[nodiscard]] bool can_be_lost() const final { return is_quiet() && !holds_connection() && is_saved(); }
  void lost() final;
  [[nodiscard]] bool awaits_release() const final;
  bool release_if_idle(Client client) final { return is_attached() && release(client); }
  [[nodiscard]] bool is_saving_state() const final { return phase_ == Phase::saving_state; }
  bool handle_interrupts() final;
  [[nodiscard]] bool runs_only_reads() const final { return use_.running > 0 && use_.running_others == 0; }
  void interrupt() final;
  [[nodiscard]] bool user_was_removed() const final;
  [[nodiscard]] std::string_view pin_reason() const final;

 protected:
  // The client's settings, in terms that other sessions can share.
  struct SettingsKey {
    std::string key;
    Settings own;  // Those that the key leaves out. An empty application_name stands for none.
  };

  // Absent if they are not known without asking the server.
  [[nodiscard]] virtual std::optional<SettingsKey> settings_key() const = 0;
  // The server has answered everything, and nothing is half sent.
  [[nodiscard]] virtual bool is_quiet() const = 0;
  // The session has a transaction, or something else that cannot move.
  [[nodiscard]] virtual bool holds_connection() const = 0;
  // Whether that is something for a transaction that has yet to begin.
  [[nodiscard]] virtual bool awaits_begin() const { return false; }
  // Whether a connection that lingers is still worth keeping after a statement with these effects.
  [[nodiscard]] virtual bool goes_on_lingering(const analysis::Effects& effects) const = 0;
  // Sends what has to follow the client's last statement. Returns false if there is nothing.
  virtual bool complete_statement() { return false; }
  // Sends the next step towards settling `Pins::doubts`.
  virtual void ask_about_pins() = 0;
  // Asks the connection for something that the next one must be given. Returns false when there is nothing left.
  virtual bool save_session_state() = 0;
  virtual void connection_left() = 0;
  // The connection that it has left may have had settings that the next will lack.
  virtual void settings_lost() = 0;

  // `settings` is absent if they could not be read, which pins the connection.
  void settings_saved(std::optional<Settings> settings, PinReason otherwise = PinReason::settings);
  void give_back();
  [[nodiscard]] const ChangedSettings& changed_settings() const { return settings_; }
  Pins& pins() { return pins_; }

 private:
  enum class Phase : std::uint8_t { detached, checking_out, attached, saving_state };

  // What is known of the client's statements since its login.
  struct Use {
    bool same_connection = true;
    bool wrote = false;  // In this checkout, like the next.
    bool ran_new_code = false;
    cache::Instant last_write;
    std::size_t running = 0;
    std::size_t running_others = 0;  // Than reads.
    cache::Instant linger_until;
  };

  void start_session(CheckoutRequest request);
  Availability attach(Host host) final;
  [[nodiscard]] bool is_saved() const { return !pins_.any() && !settings_.are_unsaved(); }
  [[nodiscard]] std::shared_ptr<const Settings> known_settings() const;
  void remember(Settings settings) const;
  void keep_settings(std::shared_ptr<const Settings> settings);
  // Turns the deferred statements into settings that the next connection is to have.
  void fold_deferred();
  ClientKeys::Registration& registration();
  bool release(Client client);
  bool lingers();
  void report_pin();
  void detach();
  void note_departure();

  policy::WorkerContext& worker_;
  PoolAccess& pool_;
  Logins& logins_;
  const cache::Waker& waker_;
  std::unique_ptr<ClientKeys::Registration> registration_;

  CheckoutRequest request_;
  Phase phase_ = Phase::detached;
  PooledConnection* connection_ = nullptr;
  std::optional<Refusal> refusal_;
  bool interrupting_ = false;
  Pins pins_{worker_.backend.engine};
  std::string_view reported_pin_;
  std::optional<cache::Instant> seeking_user_since_;
  ChangedSettings settings_;
  Use use_;
};

}  // namespace cistern::pool
