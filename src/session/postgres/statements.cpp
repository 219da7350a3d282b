#include "session/postgres/statements.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace cistern::session::postgres {
namespace {

constexpr std::size_t max_named_bytes = std::size_t{64} << 20U;

std::size_t cost(const Prepared& prepared) { return sizeof(Prepared) + (3 * prepared.parse.size()); }

}  // namespace

// FETCH and EXECUTE take their columns from what they name when they run.
bool Prepared::may_change_columns() const {
  if (!columns || columns->expected == Columns::no_rows) return false;
  const analysis::Plan& plan = statement.planned->plan;
  const analysis::Effects& effects = plan.effects;
  return (effects.uses_tables || !plan.user_code.empty()) && !effects.uses_cursors && effects.executes.empty();
}

Statements::Found Statements::find(std::string_view name, std::uint64_t batch) const {
  name = significant(name);
  for (const Proposal& proposal : std::views::reverse(pending_)) {
    if (proposal.name == name) return {proposal.prepared, true, proposal.batch != batch};
  }
  if (name.empty()) return {unnamed_, unnamed_on_server_};
  const auto found = named_.find(name);
  return found == named_.end() ? Found() : Found{found->second, !found->second->is_unsent};
}

bool Statements::has_room(const Prepared& prepared) const {
  return knows_all_ && named_bytes_ + cost(prepared) <= max_named_bytes / 2;
}

void Statements::propose(std::string_view name, PreparedPtr prepared, std::uint64_t batch) {
  pending_.push_back({std::string(significant(name)), std::move(prepared), batch});
}

void Statements::accept() {
  Proposal& proposal = pending_.front();
  if (proposal.name.empty()) {
    replace_unnamed_locally(std::move(proposal.prepared));
    unnamed_on_server_ = true;
  } else {
    deallocate(proposal.name);
    if (proposal.prepared && named_bytes_ + cost(*proposal.prepared) <= max_named_bytes) {
      named_bytes_ += cost(*proposal.prepared);
      proposal.prepared->is_unsent = false;
      named_.emplace(std::move(proposal.name), std::move(proposal.prepared));
    } else if (proposal.prepared) {
      knows_all_ = false;
    }
  }
  skip();
}

void Statements::refuse() {
  // The server drops the unnamed statement before it parses the next.
  if (!pending_.front().name.empty()) return skip();
  pending_.front().prepared.reset();
  accept();
}

void Statements::define_locally(std::string_view name, const PreparedPtr& prepared) {
  if (name.empty()) return replace_unnamed_locally(prepared);
  propose(name, prepared, 0);
  accept();
  if (prepared) prepared->is_unsent = !prepared->pooled;
}

std::vector<std::string> Statements::names() const {
  std::vector<std::string> all;
  all.reserve(named_.size());
  for (const auto& [name, prepared] : named_) all.push_back(name);
  return all;
}

bool Statements::are_all_kept_here() const {
  return knows_all_ && std::ranges::all_of(named_, [](const auto& each) { return each.second->is_kept_here(); });
}

void Statements::replace_unnamed_locally(PreparedPtr prepared) {
  if (!prepared && !unnamed_) return;
  spare_ = std::exchange(unnamed_, std::move(prepared));
  unnamed_on_server_ = false;
}

const PreparedPtr& Statements::spare() {
  if (spare_.use_count() != 1) spare_ = std::make_shared<Prepared>();
  return spare_;
}

void Statements::deallocate(std::string_view name) {
  if (name.empty()) {
    named_.clear();
    named_bytes_ = 0;
    knows_all_ = true;
  } else if (const auto found = named_.find(significant(name)); found != named_.end()) {
    named_bytes_ -= cost(*found->second);
    named_.erase(found);
  }
}

}  // namespace cistern::session::postgres
