#include "tests/session/model.hpp"

#include <utility>

#include "protocol/postgres/messages.hpp"
#include "tests/catalog/proofs.hpp"

namespace cistern::session::model {
namespace {

using namespace std::string_literals;
namespace wire = protocol::postgres;

std::string data_row(const std::vector<std::string>& values) {
  std::string body;
  protocol::put_big_endian(body, values.size(), 2);
  for (const std::string& value : values) {
    protocol::put_big_endian(body, value.size(), 4);
    body += value;
  }
  return wire::encode('D', body);
}

std::string probe_row() {
  std::vector<std::string> values{"read committed", "0", "0", "0", "", "0", "shop", "public", "UTF8", "on"};
  values.resize(40, "default");
  return data_row(values);
}

std::string drain(Outbox& outbox) {
  std::string bytes;
  while (!outbox.empty()) {
    bytes += outbox.front();
    outbox.consume(outbox.front().size());
  }
  return bytes;
}

}  // namespace

std::string read_row(int id) { return "SELECT qty FROM item WHERE id = " + std::to_string(id); }
std::string write_row(int id) { return "UPDATE item SET qty = qty + 1 WHERE id = " + std::to_string(id); }

Catalog::Catalog() {
  auto schema = std::make_shared<catalog::Schema>();
  schema->relations["item"].push_back(std::make_shared<catalog::Relation>(
      catalog::Relation{.name = {"public", "item"},
                        .id = cache::table_id("shop", "public", "item"),
                        .columns = {{"id", "integer", catalog::ValueKind::integer, true, true}, {"qty", "integer"}}}));
  published_->publish(std::move(schema));
  catalog::prove_for_good(*published_, "default");
}

World::World(rules::Rule rule) { rules.replace(std::make_shared<rules::RuleSet>(std::vector{std::move(rule)})); }

Link::Link(World& world)
    : world_(world),
      id_(++world.connections),
      session_(make_postgres_session(world.desk, [woken = woken_] { *woken = true; }, world.transport)) {
  session_->client_sent("\0\0\0\x12\0\3\0\0user\0app\0\0"s);
  session_->server_sent(wire::encode('R', "\0\0\0\0"s) + wire::encode('K', cancel_key()) + wire::encode('Z', "I"));
  drain(session_->to_server());
  drain(session_->to_client());
}

Link::~Link() {
  session_.reset();
  world_.catalog.orphans.erase(id_);
}

std::string Link::cancel_key() const {
  std::string key;
  protocol::put_big_endian(key, id_, 4);
  return key + "pass";
}

void Link::ask(const std::string& sql) {
  session_->client_sent(wire::encode_query(sql));
  collect();
}

bool Link::run_server() {
  const std::optional<wire::Message> message = wire::peek(server_input_);
  if (!message) return false;
  switch (message->type) {
    case 'Q': run_query(*wire::decode_query(message->body())); [[fallthrough]];
    case 'S': server_output_ += wire::encode('Z', in_transaction_ ? "T" : "I"); break;
    // Only the probe comes as an extended query.
    case 'P': server_output_ += wire::parse_complete; break;
    case 'B': server_output_ += wire::bind_complete; break;
    case 'E': server_output_ += probe_row() + wire::encode('C', "SELECT 1\0"s); break;
    case 'C': server_output_ += wire::encode('3', {}); break;
    default: break;
  }
  server_input_.erase(0, message->size);
  return true;
}

void Link::run_query(std::string_view sql) {
  const int id = sql.back() - '0';
  const bool is_read = sql.starts_with("SELECT");
  world_.reads_run += is_read ? 1 : 0;
  if (is_read && !std::exchange(fail_next_read_, false)) {
    for (int row = 0; row < row_count; ++row) {
      if (sql != read_all && row != id) continue;
      server_output_ += data_row({std::to_string(written_.contains(row) ? uncommitted : world_.rows.at(row))});
    }
  } else if (sql.starts_with("UPDATE")) {
    written_.insert(id);
    if (!in_transaction_) commit();
  } else if (sql == "BEGIN") {
    in_transaction_ = true;
  } else if (sql == "COMMIT" || sql == "ROLLBACK") {
    if (sql == "ROLLBACK") written_.clear();
    commit();
  } else {
    server_output_ += wire::encode_error("ERROR", "XX000", "failed");
    return;
  }
  server_output_ += wire::encode('C', "DONE\0"s);
}

void Link::commit() {
  for (const int row : std::exchange(written_, {})) committed_[row] = ++world_.rows.at(row);
  in_transaction_ = false;
}

bool Link::deliver(std::size_t size) {
  if (server_output_.empty() || !session_) return false;
  const std::string piece = server_output_.substr(0, size);
  server_output_.erase(0, size);
  session_->server_sent(piece);
  collect();
  return true;
}

bool Link::wake() {
  if (!session_ || !std::exchange(*woken_, false)) return false;
  session_->resume();
  collect();
  return true;
}

void Link::tick() {
  if (session_ && session_->tick()) collect();
}

void Link::settle() {
  while (run_server() || deliver() || wake()) {
  }
}

std::optional<Answer> Link::take_answer() {
  Answer answer;
  std::string_view rest = client_input_;
  for (auto message = wire::peek(rest); message && message->complete(); message = wire::peek(rest)) {
    rest.remove_prefix(message->size);
    if (message->type == 'D') answer.values.push_back(std::stoi(wire::decode_row(message->body())->at(0)));
    if (message->type == 'E') answer.error = message->body();
    if (message->type != 'Z') continue;
    client_input_ = std::string(rest);
    answer.committed = std::exchange(committed_, {});
    return answer;
  }
  return std::nullopt;
}

Answer Link::run(const std::string& sql) {
  ask(sql);
  settle();
  return take_answer().value();
}

void Link::lose_client() {
  session_->client_lost();
  collect();
}

void Link::lose_server() {
  session_->server_closed();
  collect();
}

void Link::collect() {
  server_input_ += drain(session_->to_server());
  client_input_ += drain(session_->to_client());
  if (session_->over()) session_.reset();
}

}  // namespace cistern::session::model
