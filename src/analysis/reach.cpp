#include "analysis/reach.hpp"

#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

constexpr std::size_t most_steps = 20'000'000;

unsigned bits(catalog::Events events, bool extra) {
  unsigned result = 0;
  for (const bool bit : {events.insert, events.update, events.remove, events.truncate, extra}) {
    result = (result << 1U) | (bit ? 1U : 0U);
  }
  return result;
}

}  // namespace

bool Reach::distrusts(std::string_view name) const {
  return context.outdated || (findings.plan.change && findings.plan.change->anything) ||
         (!findings.redefined.empty() && findings.redefined.contains(sql::folded(name)));
}

void Reach::read(const catalog::Relation& relation) {
  if (findings.read.insert(&relation).second) reads_.push_back(&relation);
}

void Reach::write(RelationWrite write) {
  if (distrusts(write.relation->name.name)) findings.write_anywhere();
  if (!seen_writes_.emplace(write.relation, bits(write.events, write.as_ancestor), write.assigned, write.rows).second)
    return;
  if (is_cacheable(*write.relation) && !write.as_ancestor)
    findings.written[write.relation].push_back({write.events, write.assigned, write.rows});
  writes_.push_back(std::move(write));
}

void Reach::queue(const Body& body) {
  if (!body.text.empty() && first_visit(body.text.data(), static_cast<unsigned>(body.code.runner)))
    bodies_.push_back(body);
}

void Reach::queue_expression(std::string_view text, const catalog::Relation& owner, sql::Body form) {
  if (text.empty()) return;
  findings.run_code_of(owner.name);
  queue({text, form, code_of(owner)});
}

Code Reach::code_of(const catalog::Relation& owner) const {
  return {.origin = Origin::expression,
          .syntax = {.engine = context.syntax.engine, .backslash_escapes = mysql()},
          .path = std::span(&owner.name.schema, mysql() ? 1 : 0),
          .table = &owner};
}

void Reach::queue_operator(const catalog::Operator& found) {
  if (first_visit(&found)) operators_.push_back(&found);
}

bool Reach::follow_operators() {
  const auto is_used = [this](const std::string& type) {
    const auto found = types_.lower_bound({type, 0});
    return found != types_.end() && found->first == type;
  };
  const auto found = std::ranges::find_if(operators_, [&](const catalog::Operator* each) {
    return each->own_types.empty() || std::ranges::any_of(each->own_types, is_used);
  });
  if (found == operators_.end()) return false;
  const Routines routines = names.routines((*found)->function);
  operators_.erase(found);
  for (const catalog::Routine* routine : routines) enter_routine(*this, *routine, Runner::session);
  return true;
}

std::optional<Body> Reach::next_body() {
  while (!is_exhausted() && (!reads_.empty() || !writes_.empty() || follow_operators())) {
    spend(1);
    if (!writes_.empty()) {
      follow_write(*this, writes_.front());
      writes_.pop_front();
    } else if (!reads_.empty()) {
      follow_read(*this, *reads_.front());
      reads_.pop_front();
    }
  }
  if (bodies_.empty() || is_exhausted()) return std::nullopt;
  const Body body = bodies_.front();
  bodies_.pop_front();
  return body;
}

bool Reach::spend(std::size_t steps) {
  spent_ += steps;
  return !is_exhausted();
}

bool Reach::is_exhausted() const { return spent_ > most_steps; }

}  // namespace cistern::analysis
