#include "config/flags.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "config/options.hpp"
#include "rules/mistake.hpp"

namespace cistern::config {
namespace {

using rules::Mistake;

constexpr Option config_option{"config", "FILE", "A TOML file with any of these options, and several backends"};

void add_flag(CLI::App& app, const Option& option, Flags& flags) {
  const auto keep = [&](const CLI::results_t& values) {
    if (values.size() > 1 && option.set_backend != nullptr) {
      throw Mistake(flag_name(option.key) + " is given twice; for several backends, use --config with [[backend]]");
    }
    flags.values[std::string(option.key)] = values.back();
    return true;
  };
  if (option.value_name == switched) {
    const auto note = [&](bool meant) {
      return [&, meant](std::int64_t count) {
        flags.values[std::string(option.key)] = (count > 0) == meant ? "true" : "false";
      };
    };
    const std::string name = flag_name(option.key);
    app.add_flag_function(name, note(true), std::string(option.help));
    app.add_flag_function("--no-" + name.substr(2), note(false))->group({});
    return;
  }
  app.add_option(flag_name(option.key), keep, std::string(option.help))
      ->type_name(std::string(option.value_name))
      ->take_all();
}

// CLI11's own message would repeat the argument, which may be a URL with its password.
void refuse_strays(const CLI::App& app, const std::string& command) {
  const std::vector<std::string> strays = app.remaining();
  std::vector<std::string> names;
  for (const CLI::Option* option : app.get_options()) {
    if (option->nonpositional()) names.push_back(option->get_name());
  }
  for (const std::string& stray : strays) {
    if (!stray.starts_with('-')) continue;
    const std::vector<std::string_view> known(names.begin(), names.end());
    throw Mistake(rules::unknown("flag", stray.substr(0, stray.find_first_of("=: ")), known));
  }
  if (!strays.empty() || (!command.empty() && command != "check")) {
    throw Mistake("an argument has no flag before it, and the only command is check; see cistern --help");
  }
}

}  // namespace

Flags parse_flags(const std::vector<std::string>& arguments) {
  Flags flags;
  std::string command;
  CLI::App app("A query-caching proxy for PostgreSQL and MySQL.", "cistern");
  app.allow_extras();
  app.set_version_flag("--version", "cistern " CISTERN_VERSION, "Print the version and exit");
  app.add_option("check", command, "Validate the files, try the servers, say what to fix, and exit")->type_name("");
  add_flag(app, config_option, flags);
  for (const Option& option : options()) {
    if (option.value_name != secret) add_flag(app, option, flags);
  }
  app.footer("Each option has a variable, such as CISTERN_MAX_ENTRY. A flag beats a variable, which beats the file.");
  try {
    app.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::CallForHelp&) {
    return {.notice = app.help()};
  } catch (const CLI::CallForVersion&) {
    return {.notice = app.version() + "\n"};
  } catch (const CLI::ParseError& error) {
    throw Mistake(std::string(error.what()) + "; see cistern --help");
  }
  refuse_strays(app, command);
  flags.check = !command.empty();
  return flags;
}

}  // namespace cistern::config
