#pragma once

#include <deque>
#include <span>
#include <vector>

#include "analysis/plan.hpp"

namespace cistern::analysis {

// The connection's temporary objects, with those that the text has made so far.
class Temporaries {
 public:
  explicit Temporaries(const Context& context) : context_(context), has_unlisted_(context.has_unlisted_temporaries) {}

  // Whether the server looks among them for a relation of this name.
  [[nodiscard]] bool are_searched_for(const sql::Name& name) const;
  [[nodiscard]] std::vector<const TemporaryObject*> relations(const sql::Name& name) const;
  // The only function of this name, if the text made it.
  [[nodiscard]] const catalog::Routine* function(const std::string& name) const;
  // Whether there may be others, with code of their own.
  [[nodiscard]] bool has_unlisted() const { return has_unlisted_; }

  void add_table(const std::string& name);
  void add_function(catalog::Routine routine);
  void drop_function(const std::string& name);
  void lose_track() { has_unlisted_ = true; }

  // What the text leaves behind.
  [[nodiscard]] std::vector<TemporaryObject> made() const { return {made_.begin(), made_.end()}; }

 private:
  const Context& context_;
  std::deque<TemporaryObject> made_;
  std::deque<catalog::Routine> functions_;
  bool has_unlisted_;
};

}  // namespace cistern::analysis
