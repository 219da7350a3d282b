#include "analysis/temporaries.hpp"

#include "sql/words.hpp"

namespace cistern::analysis {

bool Temporaries::are_searched_for(const sql::Name& name) const {
  return context_.syntax.engine == Engine::mysql || name.qualifier.empty() || name.qualifier.starts_with("pg_temp");
}

std::vector<const TemporaryObject*> Temporaries::relations(const sql::Name& name) const {
  std::vector<const TemporaryObject*> found;
  if (!are_searched_for(name)) return found;
  const std::string key = sql::folded(name.name);
  const auto collect = [&](const auto& objects) {
    for (const TemporaryObject& object : objects) {
      if (object.name == key && object.kind != TemporaryObject::Kind::function) found.push_back(&object);
    }
  };
  collect(context_.temporaries);
  collect(made_);
  return found;
}

const catalog::Routine* Temporaries::function(const std::string& name) const {
  const auto is_named = [&](const catalog::Routine& routine) { return routine.name.name == name; };
  const TemporaryObject older{sql::folded(name), TemporaryObject::Kind::function};
  if (has_unlisted_ || std::ranges::count(context_.temporaries, older) > 0) return nullptr;
  return std::ranges::count_if(functions_, is_named) == 1 ? &*std::ranges::find_if(functions_, is_named) : nullptr;
}

void Temporaries::add_table(const std::string& name) { made_.push_back({sql::folded(name)}); }

void Temporaries::add_function(catalog::Routine routine) {
  made_.push_back({sql::folded(routine.name.name), TemporaryObject::Kind::function});
  functions_.push_back(std::move(routine));
}

void Temporaries::drop_function(const std::string& name) {
  if (function(name) != nullptr) std::erase(made_, TemporaryObject{sql::folded(name), TemporaryObject::Kind::function});
}

}  // namespace cistern::analysis
