#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "catalog/schema.hpp"

namespace cistern::catalog {

// The form in which `ByName` keys a name.
inline std::string folded(std::string_view name) {
  std::string result(name);
  std::ranges::transform(result, result.begin(),
                         [](char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; });
  return result;
}

// MySQL's own.
inline bool is_system_database(std::string_view name) {
  return name == "mysql" || name == "sys" || name == "performance_schema" || name == "information_schema";
}

template <typename Object>
void add(ByName<Object>& objects, std::shared_ptr<const Object> object) {
  auto& namesakes = objects[folded(object->name.name)];
  namesakes.push_back(std::move(object));
}

// The relations and routines of one PostgreSQL schema or MySQL database.
inline std::vector<Name> members_of(const Schema& schema, std::string_view home) {
  std::vector<Name> members;
  const auto collect = [&](const auto& objects) {
    for (const auto& [key, namesakes] : objects) {
      for (const auto& object : namesakes) {
        const std::string& own = object->name.schema;
        if (schema.names_ignore_case ? folded(own) == folded(home) : own == home) members.push_back(object->name);
      }
    }
  };
  collect(schema.relations);
  collect(schema.routines);
  return members;
}

// Keeps the old pointer when the value is the same, so that schemas compare quickly.
template <typename Object>
void update(std::shared_ptr<const Object>& known, Object fresh) {
  if (!known || *known != fresh) known = std::make_shared<const Object>(std::move(fresh));
}

// Encloses a name or a string in `mark`, doubling any inside it.
inline std::string enclosed(std::string_view text, char mark) {
  std::string result(1, mark);
  for (const char c : text) result.append(c == mark ? 2 : 1, c);
  return result + mark;
}

}  // namespace cistern::catalog
