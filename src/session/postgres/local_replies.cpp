#include "session/postgres/local_replies.hpp"

#include <algorithm>

#include "protocol/postgres/answers.hpp"

namespace cistern::session::postgres {
namespace {

using StatementKind = analysis::SessionStatement::Kind;

void for_each_message(std::string_view bytes, const auto& visit) {
  for (auto message = wire::peek(bytes); message; message = wire::peek(bytes)) {
    visit(*message);
    bytes.remove_prefix(message->size);
  }
}

// set_config() never gives NULL.
std::string with_values(std::string_view reply, std::span<const std::optional<std::string>> values) {
  std::string result;
  for_each_message(reply, [&](const wire::Message& message) {
    if (message.type != 'D') return void(result.append(message.bytes));
    const std::vector<std::string> known = wire::decode_row(message.body()).value_or(std::vector<std::string>());
    std::vector<std::optional<std::string>> row(known.begin(), known.end());
    for (std::size_t index = 0; index < std::min(row.size(), values.size()); ++index) {
      if (values[index]) row[index] = values[index];
    }
    result += wire::encode_row(row);
  });
  return result;
}

}  // namespace

policy::Decision LocalReplies::decide_with_terms(Statement& statement, policy::Request request, const Run* run) {
  const analysis::Plan& plan = statement.planned->plan;
  policy::LocalTerms terms{.form = {pipeline_.status}, .follows_others = pipeline_.batch.has_executed};
  terms.form.append(request.wire.form);
  if (run != nullptr) terms.form.append(wire::without_values(request.wire.arguments)).append(request.wire.types);
  if (plan.effects.sets_application_name) terms.form += state_.reports.applications();
  terms.may_answer =
      (run == nullptr || run->size <= policy::DeferredStatements::max_statement_size) &&
      (plan.session.kind != StatementKind::deallocation || server_lacks(plan.effects.deallocates.front()));
  request.local = &terms;
  return state_.policy().decide(statement, request);
}

// An empty name stands for all.
bool LocalReplies::server_lacks(std::string_view name) const {
  if (name.empty()) return state_.statements.are_all_kept_here();
  const PreparedPtr prepared = state_.statements.find(name, pipeline_.batch.number).prepared;
  return prepared && prepared->is_kept_here();
}

void LocalReplies::answer_query(const Statement& statement, const wire::Message& query) {
  state_.portals.forget_unnamed();
  state_.statements.replace_unnamed_locally(nullptr);
  answer(statement, policy::just(std::string(query.bytes)));
  state_.write_ready();
}

void LocalReplies::answer_run(const PreparedPtr& prepared, const Run& run) {
  answer(prepared->statement, [&server = server_, prepared, name = std::string(run.binding.statement),
                               arguments = std::string(run.binding.arguments)] {
    return server.encode_deferred_run(name, prepared, arguments);
  });
}

void LocalReplies::answer(const Statement& statement, policy::Messages messages) {
  const policy::LocalAnswer& known = state_.policy().local_answer();
  const analysis::Plan& plan = statement.planned->plan;
  const std::string_view reply = known.reply.entry->reply();
  context_.to_client.append(known.change.returned.empty() ? std::string(reply)
                                                          : with_values(reply, known.change.returned));
  report(known.reply.reports);
  if (plan.session.kind == StatementKind::begin) state_.set_status('T');
  if (plan.session.kind == StatementKind::end) {
    if (known.undoes_settings) report(state_.reports.undoing());
    state_.set_status('I');
    state_.portals.close_all();
  }
  for (const std::string& name : plan.effects.deallocates) state_.statements.deallocate(name);
  state_.policy().answered_locally(statement, {std::move(messages), pipeline_.server_status(), state_.syntax});
}

void LocalReplies::report(std::string_view messages) {
  context_.to_client.append(messages);
  for_each_message(messages, [this](const wire::Message& message) { state_.note_parameter(message.body()); });
}

policy::Decision LocalReplies::prepare(std::string_view name, Prepared& prepared) {
  const bool is_free = name.empty() || !state_.statements.find(name, pipeline_.batch.number).prepared;
  const policy::LocalTerms terms{.form = "Parse" + std::string(prepared.types),
                                 .may_answer = is_free && state_.statements.has_room(prepared)};
  return state_.policy().prepare(prepared.statement, {.pipelined = !pipeline_.pending.empty(), .local = &terms});
}

void LocalReplies::answer_parse(std::string_view name, const PreparedPtr& prepared, const cache::Entry& description) {
  prepared->description = &description;
  prepared->columns = std::make_unique<Columns>(Columns{.undescribed_in_batch = pipeline_.batch.number});
  for_each_message(description.reply(), [&](const wire::Message& message) { prepared->columns->described(message); });
  if (!name.empty()) server_.keep_statement(*prepared);
  state_.statements.define_locally(name, prepared);
  context_.to_client.append(wire::parse_complete);
}

void LocalReplies::record_description(std::string_view name, const PreparedPtr& prepared,
                                      policy::InFlightStatement statement) {
  const std::string bytes = wire::encode_describe({false, name});
  const wire::Message message{'D', bytes.size(), bytes};
  server_.send_for_statement(message, message.body().substr(1, name.size()), prepared);
  PendingReply& pending = pipeline_.expect(Kind::describe, Disposition::errors_only);
  pending.copy = statement.copy();
  pending.statement = std::move(statement);
}

bool LocalReplies::answer_describe(const Prepared& prepared) {
  if (!prepared.description || !pipeline_.is_idle() || pipeline_.status == 'E') return false;
  const cache::Entry& description = *prepared.description;
  const bool is_current = prepared.statement.origin &&
                          prepared.statement.origin->state == state_.policy().tracker().current() &&
                          context_.worker.backend.versions.unchanged_since(description.dependencies().definitions,
                                                                           description.snapshot_time().stamp);
  if (is_current) context_.to_client.append(description.reply());
  return is_current;
}

}  // namespace cistern::session::postgres
