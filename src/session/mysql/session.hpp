// A session in MySQL's protocol. It takes one command at a time; those that a client sends ahead wait in its input.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/reply.hpp"
#include "protocol/mysql/server_login.hpp"
#include "session/mysql/gtid_reports.hpp"
#include "session/mysql/password_evidence.hpp"
#include "session/mysql/settings.hpp"
#include "session/session.hpp"

namespace cistern::session::mysql {

namespace wire = protocol::mysql;

inline constexpr std::size_t max_prepared_bytes = std::size_t{16} << 20U;

// The flags that change the bytes of a result.
inline constexpr std::uint64_t framing = wire::capability::deprecate_eof | wire::capability::session_track |
                                         wire::capability::extended_metadata | wire::capability::query_attributes |
                                         (1U << 4U) /* no schema */ | (1U << 6U) /* ODBC */ |
                                         (1U << 8U) /* ignore space */;

class MysqlSession final : public Session {
 public:
  MysqlSession(Desk& desk, cache::Waker waker, Transport& transport);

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
    // With a loan: its keys on a line. The first is zero if it is not shared.
    std::uint64_t shared_key = 0;
    std::uint64_t own_key = 0;
    std::uint32_t id = 0;
    bool wants_own = false;
  };

  // Why a command was sent, which says what to do with its reply.
  enum class Purpose : std::uint8_t {
    plain,
    statement,
    prepare,
    login,
    reset,
    change_database,
    // The client hears nothing of these.
    probe,
    hidden,
    check_account,
    export_settings,
    export_last_id,
    save_warnings,
    chore,
    prepare_again
  };

  // A login, for as long as it takes.
  struct Login {
    // Whose packet is due. A full caching_sha2_password login may take Cistern's help.
    enum class Turn : std::uint8_t { server, server_key, client, client_full_login, client_password };

    std::string nonce;
    bool offers_tls = false;
    // When it is relayed.
    bool secures_server = false;
    std::uint8_t server_sequence = 1;
    Turn turn = Turn::server;
    std::string password;
    PasswordEvidence evidence;
    std::string ok;  // The server's, until the client may have it.
    // When it is Cistern's own.
    std::optional<wire::ServerLogin> check;
    Account account;
    Secret secret;
    bool accepted = false;
    Reset reset = Reset::none;
    std::shared_ptr<const Settings> earlier_settings;  // Of the same user, before COM_CHANGE_USER.
  };

  // What a client with a loan must find again on its next line.
  struct Leftovers {
    std::uint64_t last_id = 0;
    bool last_id_on_line = false;  // Otherwise the line's is zero.
    bool last_id_given = false;
    std::string warnings;                         // The reply to SHOW WARNINGS, if it has rows.
    std::optional<std::uint64_t> found_rows = 0;  // Absent if only the server knows.
    bool overwritten = false;  // A statement of Cistern's own has replaced ROW_COUNT() and FOUND_ROWS().
    bool replayed = false;
    bool probed = false;
    bool wrote_last = false;
    std::set<std::uint32_t> holding;                      // Statements with a cursor or long data.
    std::vector<std::pair<std::string, Purpose>> chores;  // The next is last.
    std::uint64_t placing = 0;
    std::string chore_error;
  };

  // What the server would remember of reads that were hits.
  struct Unseen {
    std::optional<std::uint64_t> found_rows;
    bool last_statement = false;
  };

  // login.cpp: logins that are relayed.
  std::size_t on_greeting(const wire::Packet& packet);
  Step on_login(const wire::Packet& packet, std::string_view input);
  Step on_login_answer(const wire::Packet& packet);
  void on_login_reply(const wire::Packet& packet);
  void send_in_login(std::string_view payload);
  bool awaits_first_catalog();
  Step on_change_user(const wire::Packet& packet);
  void vet_login();
  void admit(bool allowed);
  void finish_login(bool succeeded);
  void start_afresh(cache::Stamp login_began);

  // own_login.cpp: those that Cistern checks.
  void begin() override;
  void knocked() override;
  Step on_own_login(const wire::Packet& packet, const std::optional<wire::Credentials>& credentials);
  void greet(const Welcome& welcome) override;
  bool export_before_reset();
  Step reset_alone(const wire::Packet& packet);
  void greet_after_reset(Welcome welcome, const std::shared_ptr<const Settings>& kept);

  // pooled.cpp: on lines that other clients use too. Statements have other ids there.
  [[nodiscard]] bool is_quiet() const override;
  [[nodiscard]] bool holds_line() const override;
  bool tidy() override;
  void line_left() override;
  bool set_up(const Statement& statement) override;
  bool set_up_diagnostics(const sql::Plan& plan);
  std::optional<Step> answer_alone(const wire::Packet& packet, Statement& statement);
  std::optional<Step> kill(const wire::Packet& packet, std::uint64_t id, bool whole);
  Step fail_alone(const wire::Packet& packet, const Refusal& refusal);
  Line::Prepared* find_on_line(Prepared& prepared);
  void prepare_again(Prepared& prepared);
  void next_chore();
  void place(std::uint64_t key, std::uint32_t id);
  Step pass_on_line(const wire::Packet& packet, Prepared* prepared);
  Step on_pooled_statement_command(const wire::Packet& packet, Prepared* prepared);
  void note_leftovers(bool succeeded);
  void finish_pooled(bool succeeded);

  // session.cpp: dispatch.
  Step step_client(std::string_view input) override;
  [[nodiscard]] std::string encode_fault(Fault fault, std::string_view text) const override;
  [[nodiscard]] bool is_filling() const override { return ticket_.fill && ticket_.fill->running(); }
  void refuse_fills(sql::Reason reason) override;
  bool ping() override;
  [[nodiscard]] bool ends_with_goodbye(std::string_view input) const override;
  [[nodiscard]] std::string encode_refusal(const Refusal& refusal) const override;
  Step on_command(const wire::Packet& packet);
  Step forward(const wire::Packet& packet, wire::Reply::Shape shape, Purpose purpose = Purpose::plain);
  Step forward_pinned(const wire::Packet& packet, wire::Reply::Shape shape);
  Step pass(const wire::Packet& packet, bool sends = true);
  void write(std::string_view payload) { to_client().append(wire::frame(next_sequence_++, payload)); }
  void expect(wire::Reply::Shape shape, Purpose purpose);
  Step inject(std::string_view command, Purpose purpose = Purpose::hidden);

  // statements.cpp: commands that carry or name a statement.
  Step on_query(const wire::Packet& packet);
  Step on_prepare(const wire::Packet& packet);
  Step on_execute(const wire::Packet& packet);
  Step on_statement_command(const wire::Packet& packet);
  Prepared* find_prepared(const wire::Packet& packet);
  std::optional<Step> offer(const wire::Packet& packet, Statement& statement, const Request& request);
  bool ask_for_gtids(const sql::Plan& plan);
  bool& reports_gtids() { return loan() != nullptr ? loan()->line()->reports_gtids : reports_gtids_; }
  Step obey(Action action, const wire::Packet& packet);
  void serve(const cache::Entry& entry);
  Step replay_hits();

  // replies.cpp: what the server says.
  std::size_t step_server(std::string_view input) override;
  void route(std::string_view bytes);
  void deliver(const wire::Packet& packet, wire::Reply::Part part, bool starts_prepared);
  // Returns the packet to pass on in its place, if that is another.
  std::string on_ending(const wire::Packet& packet);
  void follow_ending(const wire::Ending& ending);
  [[nodiscard]] bool has_found_rows(bool succeeded) const;
  void finish(bool succeeded);
  void finish_prepare(bool succeeded);
  [[nodiscard]] bool keeps_row() const;
  [[nodiscard]] bool is_own_command() const { return purpose_ >= Purpose::probe; }
  [[nodiscard]] sql::Syntax reported_syntax() const;

  Phase phase_ = Phase::greeting;
  std::unique_ptr<Login> login_ = std::make_unique<Login>();
  std::unique_ptr<Leftovers> leftovers_;  // Null without a loan.
  Prepared* executing_ = nullptr;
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
  std::uint32_t last_id_given_ = 0;  // With a loan, clients get ids of Cistern's own.

  wire::Reply reply_;
  Purpose purpose_ = Purpose::plain;
  Ticket ticket_;
  std::vector<std::string> probe_row_;
  std::uint16_t status_ = 0;
  bool status_certain_ = false;
  bool has_diagnostics_ = false;  // The server may be keeping a warning or an error.
  bool reply_warned_ = false;
  bool reports_gtids_ = false;  // Without a loan.
  Unseen unseen_;
  std::uint64_t skipped_rows_ = 0;  // By the LIMIT of the statement that was offered last.

  std::uint8_t next_sequence_ = 0;  // For a packet of Cistern's own to the client.
  bool last_was_error_ = false;
  bool uploading_ = false;
  bool client_continues_ = false;
  bool client_rest_sent_ = true;
  std::size_t client_left_ = 0;
  std::size_t server_left_ = 0;
};

}  // namespace cistern::session::mysql
