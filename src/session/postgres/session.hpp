// A session in PostgreSQL's protocol.
//
// Each message sent to the server adds the reply that it is owed to a queue, which says whether the client gets that
// reply. A hit is served only when the queue is empty, so it keeps its place in a pipeline. What a hit kept from the
// server, an unnamed statement or portal, is sent when the client next refers to it.
#pragma once

#include <boost/container/devector.hpp>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "protocol/postgres/messages.hpp"
#include "session/postgres/relayed_login.hpp"
#include "session/postgres/statements.hpp"
#include "session/session.hpp"

namespace cistern::session::postgres {

namespace wire = protocol::postgres;

// Of statements and portals that Cistern makes for itself.
inline constexpr std::string_view own_name = "cistern: its own";

class PostgresSession final : public Session {
 public:
  using Session::Session;

 private:
  enum class Phase : std::uint8_t { startup, cancelling, login, own_login, welcome, ready };

  struct Owed {
    enum class Kind : std::uint8_t { parse, bind, describe, execute, close, sync, query };
    enum class Fate : std::uint8_t {
      relay,
      swallow,   // Cistern sent it for the client, who hears only of an error.
      as_query,  // It stands in for part of the client's Query, who gets the replies that a Query has.
      hide,      // Cistern sent it for itself, in a batch of its own.
      cancel,    // It fails on purpose, and the client hears that its statement was cancelled.
      changed,   // The same, but it hears that the statement's result has other columns now.
    };

    // What Cistern reads from the row of a query of its own.
    enum class Question : std::uint8_t { none, probe, settings, transaction_id };

    Kind kind = Kind::sync;
    Fate fate = Fate::relay;
    Question question = Question::none;
    bool defines = false;      // It has a proposal in `statements_`.
    std::uint64_t places = 0;  // The key under which the line gets a statement.
    PreparedPtr describes;
    bool failed = false;
    Fill* fill = nullptr;  // Owned by its own ticket, or by that of the Execute behind it.
    Ticket ticket;
  };
  using Kind = Owed::Kind;
  using Fate = Owed::Fate;
  using Question = Owed::Question;

  // An unnamed portal's whole life: [Parse] Bind [Describe] Execute.
  struct Run {
    std::optional<wire::Message> parse;
    wire::Message bind;
    std::optional<wire::Message> describe;
    wire::Message execute;
    wire::Bind binding;
    std::size_t size = 0;
    bool ends_batch = false;
  };

  // A portal that only a hit has run.
  struct UnsentPortal {
    PreparedPtr prepared;
    std::string arguments;
  };

  struct OwnLogin {
    Account account;
    std::string application;
    Secret secret;
    std::optional<wire::ScramServer> scram;
  };

  // login.cpp: all that comes before the first statement.
  Step on_startup(std::string_view input);
  Step start_own_login(const wire::Startup& startup, std::string_view packet);
  Step on_login_answer(const wire::Message& message);
  Step on_own_login_answer(const wire::Message& message);
  void on_login_reply(const wire::Message& message);
  void carry_out(const RelayedLogin::Output& output);
  [[nodiscard]] bool awaits_login_answer() const;
  [[nodiscard]] bool may_have_login_trigger() const;

  // pooled.cpp: on lines that other clients use too. Named statements have other names there.
  [[nodiscard]] bool is_quiet() const override;
  [[nodiscard]] bool holds_line() const override { return status_ != 'I'; }
  bool tidy() override;
  void line_left() override { statements_.forget_server(); }
  void greet(const Welcome& welcome) override;
  bool set_up(const Statement& statement) override;
  // Nothing once there is a line, or none is needed.
  std::optional<Step> await_line(const wire::Message& message);
  Step fail_alone(const wire::Message& message, Action action);
  bool parse_on_line(std::string_view name, const PreparedPtr& prepared);
  std::optional<Step> verify_columns(const wire::Message& message, const PreparedPtr& prepared);
  std::uint32_t place(const PreparedPtr& prepared, std::uint64_t key, Fate fate);
  void pass_on_line(const wire::Message& message, std::string_view name, const PreparedPtr& prepared);
  void on_description(Prepared& prepared, const wire::Message& message);
  void settle_placing(std::uint64_t key, bool succeeded);

  // session.cpp: dispatch.
  Step step_client(std::string_view input) override;
  [[nodiscard]] std::string encode_fault(Fault fault, std::string_view text) const override;
  [[nodiscard]] bool is_filling() const override;
  void refuse_fills(sql::Reason reason) override;
  bool ping() override;
  [[nodiscard]] bool ends_with_goodbye(std::string_view input) const override;
  [[nodiscard]] std::string encode_refusal(const Refusal& refusal) const override;
  Step on_message(const wire::Message& message, std::string_view input);
  Step on_copy_message(const wire::Message& message);
  Step pass(const wire::Message& message, bool forward);

  // requests.cpp: what the client asks for.
  Step on_query(const wire::Message& message);
  Step on_parse(const wire::Message& message);
  Step on_bind(const wire::Message& message);
  Step on_describe(const wire::Message& message);
  Step on_execute(const wire::Message& message);
  Step on_close(const wire::Message& message);
  Step on_sync(const wire::Message& message);
  bool read_parse(const wire::Message& message, Prepared& prepared);
  void send_parse(const wire::Message& message, std::string_view name, PreparedPtr prepared);
  void send_bind(const wire::Message& message, const wire::Bind& binding, const Statements::Found& found);
  void send_execute(const wire::Message& message, Kind kind, Ticket ticket);
  void restore_statement(const Statements::Found& found);
  void restore_portal(std::string_view name);
  Owed& owe(Kind kind, Fate fate = Fate::relay);
  void inject(std::string_view message, Kind kind, Fate fate);
  void end_batch();
  Step obey(Action action, const wire::Message& message);
  Step drain();
  void send_own(std::string_view query, Question question);
  [[nodiscard]] bool may_ask_transaction_id(const sql::Plan& plan) const;
  void send_query_with_transaction_id(std::string_view text, Ticket ticket);
  void write_ready();

  // runs.cpp: executions that may hit.
  std::optional<Step> try_run(std::string_view input);
  Step on_run(const Run& run);
  void serve_run(const Run& run, const PreparedPtr& prepared, const cache::Entry& entry);

  // replies.cpp: what the server says.
  std::size_t step_server(std::string_view input) override;
  void route(std::string_view bytes);
  void on_reply(const wire::Message& message);
  void on_parameter(std::string_view body);
  void on_result(const wire::Message& message);
  void on_error();
  void on_ready(const wire::Message& message);
  void take_answer(Question question);
  void finish_oldest(bool succeeded);

  Phase phase_ = Phase::startup;
  int encryption_requests_ = 0;
  std::unique_ptr<RelayedLogin> relayed_login_;
  std::unique_ptr<OwnLogin> own_login_;
  Identity identity_;
  sql::Syntax syntax_;

  Statements statements_;
  std::map<std::string, PreparedPtr, std::less<>> portals_;
  UnsentPortal unsent_portal_;
  boost::container::devector<Owed> owed_;
  std::vector<std::string> probe_row_;
  std::string completion_;  // A Query reports success only once it has committed.

  std::uint64_t batch_ = 0;
  bool batch_on_server_ = false;  // The server has had part of the client's open batch.
  bool batch_executed_ = false;
  bool flushed_ = true;
  bool draining_ = false;  // The client's messages wait until nothing is owed.
  bool skipping_ = false;  // After an error, everything up to the next Sync is ignored.
  bool copying_in_ = false;
  bool noticed_ = false;
  bool last_was_error_ = false;
  char status_ = 'I';

  // The rest of a message that is passed on as it arrives.
  std::size_t client_left_ = 0;
  bool client_rest_forwarded_ = false;
  std::size_t server_left_ = 0;
  bool reply_relayed_ = true;
  Fill* reply_fill_ = nullptr;
};

}  // namespace cistern::session::postgres
