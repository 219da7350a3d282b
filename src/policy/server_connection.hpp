// How a session reaches its server. The dedicated form has one connection for the session's life. The pooled form
// checks one out when something must be sent. Neither the policy nor a session asks which form it has.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "policy/deferred.hpp"
#include "policy/refresh.hpp"
#include "policy/refusal.hpp"
#include "policy/statement.hpp"
#include "policy/verdict.hpp"

namespace cistern::policy {

class ServerConnection {
 public:
  enum class Availability : std::uint8_t { ready, waiting, refused };
  enum class Host : std::uint8_t { primary, any };
  enum class Client : std::uint8_t { staying, leaving };

  ServerConnection() = default;
  ServerConnection(const ServerConnection&) = delete;
  ServerConnection& operator=(const ServerConnection&) = delete;
  virtual ~ServerConnection() = default;

  // Call before sending anything, which then goes behind the deferred statements. `statement` is null for a message
  // that runs none. After `waiting`, the session is resumed when it is worth asking again.
  Availability acquire(const Statement* statement, Host host);
  // Waits until the server has run every deferred statement.
  Availability catch_up();
  DeferredStatements& deferred() { return deferred_; }
  [[nodiscard]] const DeferredStatements& deferred() const { return deferred_; }
  // Cistern has answered a statement, and deferred it if need be.
  virtual void answered_locally(const analysis::Plan& plan) = 0;
  // Whether the deferred statements should go without waiting for another.
  [[nodiscard]] bool has_overdue_statements(cache::Instant now) const {
    return deferred_.is_overdue(now) && (deferred_.has_overdue_transaction(now) || is_attached());
  }
  // Only after `refused`.
  virtual Refusal take_refusal() = 0;
  // Whether there is a connection to send on now.
  [[nodiscard]] virtual bool is_attached() const = 0;
  // Whether it has one that another session may be waiting for.
  [[nodiscard]] virtual bool has_pooled_connection() const = 0;
  // The server's id for that connection, or zero.
  [[nodiscard]] virtual std::uint64_t id() const = 0;

  // What the session's statements do to the connection. Each needs `is_attached`.
  virtual void sent(const analysis::Plan& plan, std::span<const analysis::Parameter> parameters) = 0;
  virtual void answered(const analysis::Plan& plan, Verdict verdict, std::uint32_t results) = 0;
  virtual void settings_changed() = 0;
  // A statement on this connection may have run a view, a routine or a trigger that a migration has just made.
  virtual void ran_new_code() = 0;

  // Whether a changed default or privilege reaches this session, as it does when its next connection is a new login.
  [[nodiscard]] virtual bool follows_new_defaults() const = 0;
  // Whether its present connection still has the privileges from before such a change.
  [[nodiscard]] virtual bool has_old_privileges() const = 0;
  // Whether a statement may have to be prepared again, under the settings of the first time.
  [[nodiscard]] virtual bool needs_prepare_state() const = 0;
  [[nodiscard]] virtual bool offers_replicas() const = 0;
  // Whether a statement with these effects would keep a connection from other clients for good.
  [[nodiscard]] virtual bool would_pin_for_good(const analysis::Effects& effects) const = 0;

  // Whether the session can go on while the server is down.
  [[nodiscard]] virtual bool survives_outage() const = 0;
  // Whether the last attempt to connect failed, and it is too soon for the next.
  [[nodiscard]] virtual bool is_down() const = 0;
  // Whether another connection could be put in this session's state. Only then call the next two.
  [[nodiscard]] virtual bool is_portable() const = 0;
  [[nodiscard]] virtual PortableSession describe_session() const = 0;
  // `done` is called on this thread.
  virtual void run_in_background(const RefreshRequest& request, const OnRefreshed& done) = 0;

  // The rest is for the session's own upkeep.

  // Whether `acquire` is waiting for a connection.
  [[nodiscard]] virtual bool is_acquiring() const = 0;
  // Whether the session has to stay until the server has closed or has been released.
  [[nodiscard]] virtual bool is_in_use() const = 0;
  // Whether the connection could break now, and the client never know.
  [[nodiscard]] virtual bool can_be_lost() const = 0;
  // Only if it can be.
  virtual void lost() = 0;
  // Whether `release_if_idle` could succeed by now.
  [[nodiscard]] virtual bool awaits_release() const = 0;
  // Call when no bytes are buffered to or from the server. Returns true if the connection went back to the pool.
  virtual bool release_if_idle(Client client) = 0;
  // Whether Cistern is reading the session's state from the connection, to release it afterwards.
  [[nodiscard]] virtual bool is_saving_state() const = 0;
  // Acts on another client's cancel request. Returns true if that has killed the whole session.
  virtual bool handle_interrupts() = 0;
  // Whether the server is running something that may be cancelled once its client has gone.
  [[nodiscard]] virtual bool runs_only_reads() const = 0;
  // Cancels what the server is running, where Cistern has the means.
  virtual void interrupt() = 0;
  [[nodiscard]] virtual bool user_was_removed() const = 0;
  // As the console shows it. Empty if it is not pinned.
  [[nodiscard]] virtual std::string_view pin_reason() const = 0;

 protected:
  virtual Availability attach(Host host) = 0;
  // If the server refuses it, the session ends with that error, since it is not in the state that the client was told.
  virtual void send_deferred(const Deferred& statement) = 0;
  // Sends what a statement needs on the connection first. After `waiting` it must be offered again.
  virtual Availability set_up(const Statement& statement) = 0;

 private:
  DeferredStatements deferred_;
};

}  // namespace cistern::policy
