#include "protocol/crypto.hpp"
#include "session/postgres/session.hpp"
#include "session/postgres/settings.hpp"

namespace cistern::session::postgres {
namespace {

std::string name_on_line(std::uint32_t id) { return "cistern: " + std::to_string(id); }

// Of the names and types in a RowDescription.
std::uint64_t hash_columns(std::string_view body) {
  protocol::Reader reader(body);
  std::uint64_t hash = 0;
  for (std::uint64_t left = reader.big_endian(2); left > 0 && reader.ok(); --left) {
    hash = cache::hash(reader.c_string(), hash);
    reader.bytes(6);
    hash = cache::hash(reader.bytes(10), hash);
    reader.bytes(2);
  }
  return hash;
}

}  // namespace

bool PostgresSession::is_quiet() const {
  return owed_.empty() && !batch_on_server_ && !copying_in_ && server_left_ == 0 &&
         !(client_left_ > 0 && client_rest_forwarded_);
}

bool PostgresSession::tidy() {
  if (!loan()->must_export()) return false;
  send_own(export_query(loan()->names()), Question::settings);
  draining_ = true;
  return true;
}

bool PostgresSession::set_up(const Statement& statement) {
  const sql::Plan& plan = statement.planned->plan;
  const sql::Effects& effects = plan.effects;
  if (status_ == 'E') return true;
  const bool uses_sequences =
      effects.reads_last_id || effects.moves_sequence || effects.private_view || !plan.table_writes.empty();
  if (uses_sequences && loan()->claim_sequences()) send_own("DISCARD SEQUENCES", Question::none);
  // DEALLOCATE needs something of that name to drop.
  for (const std::string& name : effects.deallocates) {
    const PreparedPtr prepared = name.empty() ? nullptr : statements_.find(name, batch_).prepared;
    if (!prepared || !prepared->pooled) continue;
    inject(wire::encode_close({false, name}), Kind::close, Fate::swallow);
    inject(wire::encode(wire::Parse{name}), Kind::parse, Fate::swallow);
  }
  return true;
}

std::optional<Session::Step> PostgresSession::await_line(const wire::Message& message) {
  const Loan::Outcome outcome = loan() == nullptr ? Loan::Outcome::ready : loan()->obtain(nullptr);
  if (outcome == Loan::Outcome::ready) return std::nullopt;
  return outcome == Loan::Outcome::waiting ? drain() : fail_alone(message, Action::refuse);
}

// No line means no transaction, and nothing owed.
Session::Step PostgresSession::fail_alone(const wire::Message& message, Action action) {
  const Refusal refusal = action == Action::refuse ? loan()->take_refusal()
                                                   : Refusal{"57014", 0, "canceling statement due to user request"};
  to_client().append(wire::encode_error("ERROR", refusal.sql_state, refusal.message));
  skipping_ = message.type != 'Q' && message.type != 'F';
  if (!skipping_) write_ready();
  return pass(message, false);
}

// Returns false if the client's own Parse is to be sent.
bool PostgresSession::parse_on_line(std::string_view name, const PreparedPtr& prepared) {
  if (prepared->parse.empty() || !statements_.has_room(*prepared)) {
    loan()->pin(sql::Tie::prepared_statement);
    return false;
  }
  if (name.empty()) return false;
  if (const PreparedPtr taken = statements_.find(name, batch_).prepared) {
    // So that the server refuses it.
    if (taken->pooled) inject(wire::encode(wire::Parse{name}), Kind::parse, Fate::swallow);
    loan()->line()->spoiled = true;
    return false;
  }
  const std::uint64_t key = policy()->sharing_key(prepared->statement);
  prepared->pooled = std::make_unique<Prepared::Pooled>(Prepared::Pooled{
      key == 0 ? 0 : cache::hash(prepared->types, key), protocol::Reader(protocol::random_bytes(8)).big_endian(8),
      prepared->statement.planned->plan.columns_hash, std::string(prepared->types)});
  const std::uint32_t id =
      place(prepared, key == 0 ? prepared->pooled->own_key : prepared->pooled->shared_key, Fate::relay);
  owed_.back().defines = true;
  inject(wire::encode_describe({false, name_on_line(id)}), Kind::describe, Fate::swallow);
  owed_.back().describes = prepared;
  return true;
}

// The client has decided how to read the result, so a statement that is prepared again must give the same columns.
std::optional<Session::Step> PostgresSession::verify_columns(const wire::Message& message,
                                                             const PreparedPtr& prepared) {
  if (!prepared || !prepared->pooled || !prepared->pooled->result || status_ == 'E') return std::nullopt;
  Prepared::Pooled& pooled = *prepared->pooled;
  const sql::Plan& plan = policy()->plan(prepared->statement);
  const bool doubtful = plan.columns_hash != pooled.columns && plan.bypass != sql::Reason::catalog_unavailable;
  if (!doubtful && !pooled.result_changed) return std::nullopt;
  if (const auto step = await_line(message)) return step;
  policy()->sent_preparation();
  if (doubtful) {
    pooled.columns = plan.columns_hash;
    inject(wire::encode_describe({false, name_on_line(place(prepared, pooled.own_key, Fate::swallow))}), Kind::describe,
           Fate::swallow);
    owed_.back().describes = prepared;
  } else {
    inject(wire::encode(wire::Parse{own_name, own_name}), Kind::parse, Fate::changed);
  }
  return drain();
}

std::uint32_t PostgresSession::place(const PreparedPtr& prepared, std::uint64_t key, Fate fate) {
  Line& line = *loan()->line();
  if (const auto old = line.evict_for(key))
    inject(wire::encode_close({false, name_on_line(*old)}), Kind::close, Fate::swallow);
  const auto id = static_cast<std::uint32_t>(++line.clock);
  line.statements[key] = {id, line.clock, batch_};
  inject(wire::encode(wire::Parse{name_on_line(id), prepared->statement.text, prepared->pooled->types}), Kind::parse,
         fate);
  owed_.back().places = key;
  return id;
}

// Sends a Bind or a Describe. `name` points into it.
void PostgresSession::pass_on_line(const wire::Message& message, std::string_view name, const PreparedPtr& prepared) {
  if (!prepared || !prepared->pooled) {
    pass(message, true);
    return;
  }
  const Prepared::Pooled& pooled = *prepared->pooled;
  const std::uint64_t now = policy()->sharing_key(prepared->statement);
  const std::uint64_t key =
      now != 0 && cache::hash(prepared->types, now) == pooled.shared_key ? pooled.shared_key : pooled.own_key;
  const Line::Prepared* const found = loan()->line()->find(key, pooled.shared_key);
  // An error may yet make the server skip a Parse of an earlier batch.
  const bool there = found != nullptr && found->pending.value_or(batch_) == batch_;
  const std::string new_name = name_on_line(there ? found->id : place(prepared, key, Fate::swallow));

  std::string head(1, message.type);
  protocol::put_big_endian(head, message.size - 1 + new_name.size() - name.size(), 4);
  send(head.append(message.body().begin(), name.begin()).append(new_name));
  send({name.end(), message.bytes.end()});
  client_left_ = message.size - message.bytes.size();
  client_rest_forwarded_ = true;
}

void PostgresSession::on_description(Prepared& prepared, const wire::Message& message) {
  Prepared::Pooled& pooled = *prepared.pooled;
  if (message.type == 't' && !pooled.result && message.body().size() >= 2) pooled.types = message.body().substr(2);
  if (message.type != 'T' && message.type != 'n') return;
  const std::uint64_t result = hash_columns(message.body());
  if (!pooled.result) pooled.result = result;
  pooled.result_changed = pooled.result != result;
}

void PostgresSession::settle_placing(std::uint64_t key, bool succeeded) {
  const bool is_newest = std::ranges::count(owed_, key, &Owed::places) == 1;
  auto& statements = loan()->line()->statements;
  if (const auto found = statements.find(key); is_newest && found != statements.end()) {
    succeeded ? found->second.pending.reset() : statements.erase(found);
  }
}

}  // namespace cistern::session::postgres
