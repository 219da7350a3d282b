#include "config/command.hpp"

#include <sched.h>

#include <algorithm>
#include <utility>

#include "config/files.hpp"
#include "config/flags.hpp"
#include "config/options.hpp"
#include "rules/document.hpp"

namespace cistern::config {
namespace {

using rules::Mistake;
using rules::quote;

constexpr unsigned most_default_threads = 4;

// A value for an option, and where it was written.
struct Assignment {
  const Option* option;
  std::string place;
  std::string text;
  std::filesystem::path base;
  std::filesystem::path source;  // The file that a variable named, if any.
};

// The configuration file's content. `places` has the line of each backend.
struct File {
  std::vector<Assignment> assignments;
  std::vector<Backend> backends;
  std::vector<std::string> places;
};

Settings defaults(const CgroupLimits& limits) {
  cpu_set_t allowed;
  const unsigned cores =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : most_default_threads;
  Settings settings{.threads = std::min({cores, limits.cores.value_or(cores), most_default_threads})};
  // The rest is for results that are still arriving, for clients and for the program.
  if (limits.memory) {
    settings.memory = *limits.memory / 3;
    settings.pin_memory = settings.memory / 4;
  }
  return settings;
}

void check_text(std::string_view text, std::string_view value_name) {
  if (rules::trim(text).empty()) throw Mistake("the value is empty; give one, or leave the option out");
  // Stopped here, since the option's own message would repeat the password.
  if (value_name != "URL" && value_name != secret && text.find("://") != std::string_view::npos) {
    throw Mistake("expected " + std::string(value_name) + ", not a URL");
  }
}

template <typename Target>
void apply(const Assignment& assignment, void (*set)(Target&, const Input&), Target& target) {
  rules::at(assignment.place, [&] {
    check_text(assignment.text, assignment.option->value_name);
    set(target, {assignment.text, assignment.base});
  });
}

const Option& option_for(const rules::Entry& entry, std::span<const Option> table) {
  if (const auto found = std::ranges::find(table, entry.key, &Option::key); found != table.end()) return *found;
  if (std::ranges::count(options(), entry.key, &Option::key) > 0 && entry.key != "backend") {
    throw Mistake(entry.place + ": " + entry.key + " is for the whole process; move it above the first [[backend]]");
  }
  if (entry.key == "rule")
    throw Mistake(entry.place + R"(: rules have a file of their own; name it in rules = "FILE")");
  std::vector<std::string_view> keys(table.size());
  std::ranges::transform(table, keys.begin(), &Option::key);
  throw Mistake(entry.place + ": " + rules::unknown("key", entry.key, keys));
}

Assignment to_assignment(const rules::Entry& entry, std::span<const Option> table, const std::filesystem::path& base) {
  Assignment assignment{.option = &option_for(entry, table), .place = entry.place + ": " + entry.key, .base = base};
  if (const auto* text = std::get_if<std::string>(&entry.value)) {
    assignment.text = *text;
  } else if (const auto* integer = std::get_if<std::int64_t>(&entry.value)) {
    assignment.text = std::to_string(*integer);
  } else if (const auto* flag = std::get_if<bool>(&entry.value);
             flag != nullptr && assignment.option->value_name == switched) {
    assignment.text = *flag ? "true" : "false";
  } else {
    throw Mistake(assignment.place + ": write one value in quotes, or a whole number");
  }
  return assignment;
}

File read_configuration(const std::filesystem::path& path) {
  const rules::Document document = rules::parse_document(rules::read_file(path), path.string(), "backend");
  File file;
  for (const rules::Entry& entry : document.entries) {
    file.assignments.push_back(to_assignment(entry, options(), path.parent_path()));
  }
  for (const rules::Section& section : document.sections) {
    file.places.push_back(section.place);
    Backend& backend = file.backends.emplace_back();
    for (const rules::Entry& entry : section.entries) {
      const Assignment assignment = to_assignment(entry, backend_options(), path.parent_path());
      apply(assignment, assignment.option->set_backend, backend);
    }
  }
  return file;
}

// The flag, the variable, or the file that another variable names. An empty one counts as unset, as templates often
// leave one.
std::optional<Assignment> given(std::string_view key, const Flags& flags, const Environment& environment) {
  if (const auto flag = flags.values.find(key); flag != flags.values.end()) {
    return Assignment{.place = flag_name(key), .text = flag->second};
  }
  const auto is_set = [&](const std::string& name) {
    return environment(name.c_str()) != nullptr && *environment(name.c_str()) != '\0';
  };
  std::string name = variable_name(key);
  if (is_set(name)) return Assignment{.place = name, .text = environment(name.c_str())};
  name += "_FILE";
  if (!is_set(name)) return std::nullopt;
  const std::filesystem::path file = environment(name.c_str());
  return Assignment{.place = name, .text = rules::at(name, [&] { return read_secret(file); }), .source = file};
}

void assign(const Assignment& assignment, Settings& settings) {
  if (assignment.option->set != nullptr) {
    apply(assignment, assignment.option->set, settings);
    return;
  }
  if (settings.backends.size() > 1) {
    throw Mistake(assignment.place + ": the file has several backends; set this in one of its [[backend]] tables");
  }
  settings.backends.resize(1);
  apply(assignment, assignment.option->set_backend, settings.backends.front());
}

void check_backend(const Backend& backend, std::span<const Backend> all, bool must_listen) {
  if (backend.server == Address()) {
    throw Mistake(R"(no database is named; give --backend URL, or url = "URL" under [[backend]])");
  }
  if (backend.listen == Address() && must_listen) {
    throw Mistake(R"(no address for clients; give --listen HOST:PORT, or listen = "HOST:PORT" under [[backend]])");
  }
  const std::span<const Backend> earlier(all.data(), &backend);
  if (std::ranges::count(earlier, backend.name, &Backend::name) > 0) {
    throw Mistake("two backends are named " + quote(backend.name) + "; give each its own name");
  }
  if (std::ranges::count(earlier, backend.listen, &Backend::listen) > 0) {
    throw Mistake("two backends listen on " + to_string(backend.listen) + "; give each its own address");
  }
  if (std::ranges::any_of(all,
                          [&](const Backend& any) { return to_string(any.server) == to_string(backend.listen); })) {
    throw Mistake(to_string(backend.listen) + " is a database's own address; listen on another");
  }
}

void finish_backends(std::vector<Backend>& backends, const std::vector<std::string>& places, bool must_listen) {
  for (std::size_t index = 0; index < backends.size(); ++index) {
    Backend& backend = backends[index];
    if (backend.name.empty()) backend.name = backend.engine == Engine::postgres ? "postgres" : "mysql";
    const auto check = [&] { check_backend(backend, backends, must_listen); };
    places.empty() ? check() : rules::at(places[index], check);
  }
}

void check_together(const Settings& settings) {
  if (settings.has_console() && settings.admin_password.empty())
    throw Mistake("the console has no default password; set CISTERN_ADMIN_PASSWORD");
  if (!settings.publication.empty() && settings.feed == FeedMode::off)
    throw Mistake("a publication is for the change feed, which is turned off; see --follow-changes");
  if ((settings.max_database_connections > 0 || settings.max_server_connections > 0) && settings.pool_size == 0)
    throw Mistake("a cap on server connections is for a pool; give --pool-size N");
  if (!settings.auth_query.empty() && (settings.users || settings.pool_size == 0))
    throw Mistake("--auth-query is for a pool without a users file; give --pool-size N, and no --users");
  if ((settings.tls_key || settings.require_tls) && !settings.tls_cert)
    throw Mistake("TLS for clients needs a certificate; give --tls-cert FILE");
}

}  // namespace

Command parse_command(const std::vector<std::string>& arguments, const Environment& environment,
                      const CgroupLimits& limits) {
  const Flags flags = parse_flags(arguments);
  if (!flags.notice.empty()) return {.action = Action::print, .text = flags.notice};

  const auto path = given("config", flags, environment);
  if (path) rules::at(path->place, [&] { check_text(path->text, "FILE"); });
  File file = path ? read_configuration(path->text) : File();

  Settings settings = defaults(limits);
  settings.backends = std::move(file.backends);
  if (path) settings.sources.emplace_back(path->text);
  for (const Assignment& assignment : file.assignments) assign(assignment, settings);
  for (const Option& option : options()) {
    auto assignment = given(option.key, flags, environment);
    if (!assignment) continue;
    assignment->option = &option;
    assign(*assignment, settings);
    if (!assignment->source.empty()) settings.sources.push_back(assignment->source);
  }

  // Without a configuration file, `check` may be given a rules file alone, or a server alone.
  const bool partial = flags.check && !path;
  if (settings.backends.empty() && !(partial && settings.rules)) {
    throw Mistake("no backend is given; use --backend URL --listen HOST:PORT, or --config FILE with a [[backend]]");
  }
  finish_backends(settings.backends, file.places, !partial);
  for (Backend& backend : settings.backends) backend.catalog_connections = settings.catalog_connections;
  check_together(settings);
  return {.action = flags.check ? Action::check : Action::serve, .settings = std::move(settings)};
}

}  // namespace cistern::config
