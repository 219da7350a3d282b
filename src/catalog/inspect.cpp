#include "catalog/inspect.hpp"

#include <algorithm>

#include "catalog/failure.hpp"
#include "catalog/loader.hpp"
#include "catalog/problem_log.hpp"

namespace cistern::catalog {
namespace {

std::string cure(const Failure& failure, const config::Backend& backend) {
  switch (failure.kind()) {
    case Failure::Kind::unreachable: return "Check that the server is running at " + to_string(backend.server) + ".";
    case Failure::Kind::login:
      return "Check the user and the password in the backend URL, and that the server admits them from this host.";
    case Failure::Kind::missing_database: return "Create the database, or name another in the backend URL.";
    case Failure::Kind::closed_database: return "Or name another database in the backend URL.";
    case Failure::Kind::denied: return "Give the monitor the grants in docs/catalog.md.";
    case Failure::Kind::lock_timeout: return "Try again when the lock on the catalog is free.";
    case Failure::Kind::pooler: return "Until then nothing is cached.";
    case Failure::Kind::no_room:
    case Failure::Kind::statement: break;
  }
  return "Check that the server is PostgreSQL 14, MariaDB 10.11, MySQL 8.0.22 or later.";
}

std::size_t count_own_relations(const Schema& schema) {
  std::size_t count = 0;
  for (const auto& [name, namesakes] : schema.relations) {
    for (const auto& relation : namesakes) count += relation->kind == RelationKind::system ? 0 : 1;
  }
  return count;
}

}  // namespace

std::vector<Finding> inspect(const config::Backend& backend) {
  std::vector<Finding> findings;
  const auto add_problems = [&](const std::vector<std::string>& problems) {
    for (const std::string& problem : problems)
      findings.push_back({.level = Finding::Level::fault, .text = one_line(problem)});
  };
  try {
    const auto loader = loaders(backend)(backend.database.empty() ? home_database(backend) : backend.database, {});
    const Loaded loaded = loader->load({});
    const std::size_t relations = loaded.schema ? count_own_relations(*loaded.schema) : 0;
    findings.push_back({.text = one_line("the monitor logs in as " + backend.user.get() + " and sees " +
                                         std::to_string(relations) + " tables, views and sequences")});
    add_problems(loaded.problems);
    const ProcessList processes = loader->list_processes();
    if (processes.problems.empty()) findings.push_back({.text = "the monitor sees other sessions"});
    add_problems(processes.problems);
  } catch (const Failure& failure) {
    findings.push_back(
        {.level = Finding::Level::fault, .text = one_line(failure.what()) + ". " + cure(failure, backend)});
  }
  return findings;
}

}  // namespace cistern::catalog
