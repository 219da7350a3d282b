// The server's messages, matched with the queue of replies owed.
#include <algorithm>
#include <ranges>

#include "session/postgres/session.hpp"
#include "session/postgres/settings.hpp"

namespace cistern::session::postgres {
namespace {

constexpr std::size_t max_read_reply = std::size_t{1} << 20U;

// These are read, or end what is owed and with it the fill that they belong to. All others stream.
bool is_read_whole(char type) { return std::string_view("ZSKCsI").find(type) != std::string_view::npos; }

ServerStatus status_named(char letter) {
  using enum ServerStatus::Transaction;
  if (letter == 'I') return {idle};
  return {letter == 'T' ? open : failed};
}

}  // namespace

std::size_t PostgresSession::step_server(std::string_view input) {
  if (server_left_ > 0) {
    const std::string_view piece = input.substr(0, server_left_);
    server_left_ -= piece.size();
    route(piece);
    return piece.size();
  }
  const std::optional<wire::Message> message = wire::peek(input);
  if (!message) return 0;
  const bool whole = is_read_whole(message->type) ||
                     (message->type == 'D' && !owed_.empty() && owed_.front().question != Question::none) ||
                     (!owed_.empty() && owed_.front().describes) || phase_ == Phase::login;
  if (message->size < wire::header_size || message->size > (whole ? max_read_reply : wire::max_message_size)) {
    fail(Fault::server_lost, "the database does not speak PostgreSQL's protocol");
    return 0;
  }
  if (whole && !message->complete()) return 0;

  reply_relayed_ = true;
  reply_fill_ = nullptr;
  if (phase_ == Phase::ready || loan() != nullptr) {
    on_reply(*message);
  } else {
    on_login_reply(*message);
  }
  last_was_error_ = message->type == 'E' && reply_relayed_;
  server_left_ = message->size - message->bytes.size();
  if (owed_.empty()) draining_ = false;
  return message->bytes.size();
}

void PostgresSession::route(std::string_view bytes) {
  if (reply_relayed_) to_client().append(bytes);
  if (reply_fill_ != nullptr) reply_fill_->append(bytes);
}

void PostgresSession::on_reply(const wire::Message& message) {
  if (message.type == 'S') on_parameter(message.body());
  // The server says why it is about to close.
  if (owed_.empty() && message.type == 'E' && can_lose_line()) reply_relayed_ = false;
  if (owed_.empty() || message.type == 'S' || message.type == 'A') return route(message.bytes);

  constexpr std::size_t query_prelude = 3;
  const auto is_as_query = [](const Owed& owed) { return owed.fate == Fate::as_query; };
  const Fate fate = owed_.front().fate;
  reply_relayed_ = fate == Fate::relay || fate == Fate::as_query;
  switch (message.type) {
    case 'N':
      // The Parse that stands in for a Query's may warn of its text.
      reply_relayed_ = reply_relayed_ || std::ranges::any_of(owed_ | std::views::take(query_prelude), is_as_query);
      noticed_ = noticed_ || reply_relayed_;
      return route(message.bytes);
    case 'E':
      if (fate == Fate::cancel) {
        to_client().append(wire::encode_error("ERROR", "57014", "canceling statement due to user request"));
      }
      if (fate == Fate::changed)
        to_client().append(
            wire::encode_error("ERROR", "0A000", "cached plan must not change result type", "RevalidateCachedQuery"));
      reply_relayed_ = reply_relayed_ || fate == Fate::swallow;
      completion_.clear();
      route(message.bytes);
      return on_error();
    case 'Z':
      reply_relayed_ = fate != Fate::hide;
      on_ready(message);
      to_client().append(std::exchange(completion_, {}));
      return route(message.bytes);
    default: return on_result(message);
  }
}

void PostgresSession::on_parameter(std::string_view body) {
  protocol::Reader reader(body);
  const std::string_view name = reader.c_string();
  const std::string_view value = reader.c_string();
  if (name == "client_encoding") syntax_.encoding = encoding_named(value);
  if (name == "standard_conforming_strings") syntax_.backslash_escapes = value == "off";
  if (policy() != nullptr && name != "application_name") policy()->syntax_reported(syntax_);
}

void PostgresSession::on_result(const wire::Message& message) {
  Owed& owed = owed_.front();
  reply_fill_ = owed.fill;
  owed.ticket.traffic.bytes += message.size;
  if (owed.fate == Fate::as_query && (message.type == 'C' || message.type == 'n')) {
    reply_relayed_ = false;
    if (message.type == 'C') completion_ = message.bytes;
  }
  route(message.bytes);
  if (owed.describes) on_description(*owed.describes, message);
  switch (message.type) {
    case 'D':
      ++owed.ticket.traffic.rows;
      if (owed.question != Question::none)
        probe_row_ = wire::decode_row(message.body()).value_or(std::vector<std::string>());
      return;
    case 'G':
    case 'W': copying_in_ = true; return;
    case 's':
      if (owed.fill != nullptr) owed.fill->facts().leaves_rows = true;
      break;
    case 'C':
      owed.ticket.affected += wire::affected_rows(message.body());
      if (owed.ticket.planned && (message.body().starts_with("DEALLOCATE") || message.body().starts_with("DISCARD"))) {
        for (const std::string& name : owed.ticket.planned->plan.effects.deallocates) {
          statements_.deallocate(name);
          if (name.empty() && loan() != nullptr) loan()->line()->statements.clear();
        }
      }
      break;
    case '1':
    case '2':
    case '3':
    case 'T':
    case 'n':
    case 'I': break;
    default: return;
  }
  if (owed.kind != Kind::query && owed.kind != Kind::sync) finish_oldest(true);
}

void PostgresSession::on_error() {
  copying_in_ = false;
  Owed& failed = owed_.front();
  failed.failed = true;
  if (failed.kind == Kind::query || failed.kind == Kind::sync) return;
  // The statement that waits at the head of the input belongs to the batch that has failed.
  const bool batch_is_open = std::ranges::none_of(owed_, [](const Owed& owed) { return owed.kind == Kind::sync; });
  while (!owed_.empty() && owed_.front().kind != Kind::sync) finish_oldest(false);
  if (!batch_is_open) return;
  skipping_ = true;
  policy()->withdraw();
}

void PostgresSession::on_ready(const wire::Message& message) {
  status_ = static_cast<char>(protocol::Reader(message.body()).byte());
  const bool own = owed_.front().fate == Fate::hide;
  finish_oldest(!owed_.front().failed);
  copying_in_ = false;
  noticed_ = false;
  policy()->ready(status_named(status_));
  if (status_ == 'I' && owed_.empty() && !batch_on_server_ && !own) {
    portals_.clear();
    unsent_portal_.prepared.reset();
  }
}

void PostgresSession::take_answer(Question question) {
  const std::vector<std::string> row = std::exchange(probe_row_, {});
  if (question == Question::probe) policy()->probed(row);
  if (question == Question::settings) loan()->exported(read_export(row));
  // NULL if the transaction has written nothing. The feed shows only the low half.
  if (question == Question::transaction_id && !row.empty() && !row[0].empty())
    policy()->commit_identified(CommitKey::transaction, protocol::Reader(row[0]).big_endian(8) & UINT32_MAX);
}

void PostgresSession::finish_oldest(bool succeeded) {
  Owed& owed = owed_.front();
  if (owed.defines) {
    if (succeeded || owed.kind == Kind::query) {
      statements_.accept();
    } else if (owed.failed) {
      statements_.refuse();
    } else {
      statements_.skip();
    }
  }
  if (owed.question != Question::none) take_answer(owed.question);
  if (owed.places != 0) settle_placing(owed.places, succeeded);
  if (owed.ticket.planned) {
    // A notice may have come with the Parse or the Bind.
    if (std::exchange(noticed_, false) && owed.fill != nullptr) owed.fill->refuse(sql::Reason::result_has_warnings);
    policy()->answered(owed.ticket, succeeded);
    reply_fill_ = nullptr;
  }
  owed_.pop_front();
}

}  // namespace cistern::session::postgres
