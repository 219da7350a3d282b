#include "config/command.hpp"

#include <doctest/doctest.h>

#include <cstdlib>
#include <fstream>
#include <map>

#include "config/options.hpp"
#include "config/rotation.hpp"
#include "tests/rules/refusal.hpp"

namespace cistern::config {
namespace {

using namespace std::chrono_literals;
using Arguments = std::vector<std::string>;

const std::string one_backend = "[[backend]]\nurl = 'postgres://m:s3cret@pg/shop'\nlisten = 'localhost:1'\n";
const std::string two_backends = one_backend + "[[backend]]\nurl = 'mysql://m@my'\nlisten = 'run/my.sock'\n";

class Invocation {
 public:
  Invocation() { REQUIRE(mkdtemp(directory.data()) != nullptr); }
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;
  ~Invocation() { std::filesystem::remove_all(directory); }

  void write_file(const std::string& text) {
    variables["CISTERN_CONFIG"] = directory + "/c.toml";
    std::ofstream(variables["CISTERN_CONFIG"]) << text;
  }

  [[nodiscard]] Command parse(const Arguments& arguments = {}) const {
    return parse_command(
        arguments, [&](const char* name) { return variables.contains(name) ? variables.at(name).c_str() : nullptr; });
  }

  void check_flags(const Arguments& arguments, std::string_view expected) const {
    const std::string message = rules::check_refusal([&] { return parse(arguments); }, expected);
    CHECK_MESSAGE(message.find("s3cret") == std::string::npos, message);
  }

  void check_file(const std::string& text, std::string_view expected) {
    write_file(text);
    check_flags({}, expected);
  }

  std::string directory = std::filesystem::temp_directory_path() / "cistern-XXXXXX";
  std::map<std::string, std::string> variables;
};

}  // namespace

TEST_CASE_FIXTURE(Invocation, "the feed is automatic, required or off") {
  write_file(one_backend);
  CHECK(parse().settings.feed == FeedMode::automatic);
  CHECK(parse({"--follow-changes"}).settings.feed == FeedMode::required);
  CHECK(parse({"--no-follow-changes"}).settings.feed == FeedMode::off);
  variables["CISTERN_FOLLOW_CHANGES"] = "false";
  CHECK(parse().settings.feed == FeedMode::off);
}

TEST_CASE_FIXTURE(Invocation, "a rotated password is taken up, but never for another server") {
  write_file(one_backend);
  const Settings running = parse().settings;
  Rotation rotation(running, [this] { return parse().settings; });
  const auto rotate_to = [&](const std::string& url) {
    write_file("[[backend]]\nurl = '" + url + "'\nlisten = 'localhost:1'\n");
    running.backends.at(0).password.report_refusal();
    rotation.poll(false);
    return running.backends.at(0).password.get();
  };
  CHECK(rotate_to("postgres://m:second@pg/shop") == "second");
  CHECK(rotate_to("postgres://m:third@elsewhere/shop") == "second");
  CHECK(rotate_to("not a URL") == "second");
}

TEST_CASE_FIXTURE(Invocation, "a backend and an address are enough") {
  const Command command = parse({"--backend", "mysql://m@db", "--listen=localhost:1"});
  CHECK(command.action == Action::serve);
  REQUIRE(command.settings.backends.size() == 1);
  CHECK(command.settings.backends[0].name == "mysql");
  CHECK(to_string(command.settings.backends[0].listen) == "localhost:1");
  CHECK_FALSE(command.settings.rules);
  CHECK(command.settings.threads >= 1);
  CHECK(command.settings.threads <= 4);
}

TEST_CASE_FIXTURE(Invocation, "the defaults follow the tightest limits of the cgroup and those above it") {
  const auto write = [&](const std::string& name, const char* text) {
    std::filesystem::create_directories(std::filesystem::path(directory + name).parent_path());
    std::ofstream(directory + name) << text;
  };
  CHECK_FALSE(read_cgroup_limits(directory).memory);
  SUBCASE("version 2") {
    write("/proc/self/cgroup", "0::/pod/box\n");
    write("/sys/fs/cgroup/pod/memory.max", "125829120\n");
    write("/sys/fs/cgroup/pod/cpu.max", "max 100000\n");
    write("/sys/fs/cgroup/pod/box/memory.max", "max\n");
    write("/sys/fs/cgroup/pod/box/cpu.max", "50000 100000\n");
  }
  SUBCASE("version 1") {
    write("/proc/self/cgroup", "4:memory:/box\n3:cpu,cpuacct:/box\n");
    write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "125829120\n");
    write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
    write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  }
  const Settings settings = parse_command(
                                {"--backend", "mysql://m@db", "--listen", "localhost:1"},
                                [](const char*) { return nullptr; }, read_cgroup_limits(directory))
                                .settings;
  CHECK(settings.memory == 40U << 20U);
  CHECK(settings.threads == 1);
}

TEST_CASE_FIXTURE(Invocation, "each flag sets its own setting") {
  write_file(one_backend);
  const Settings settings =
      parse({"--rules", "r.toml", "--threads", "9", "--memory", "1GiB", "--max-entry", "10 MB", "--max-clients", "5",
             "--fill-wait", "2s", "--catalog-poll", "50ms", "--log-level", "WARNING"})
          .settings;
  CHECK(settings.rules == "r.toml");
  CHECK(settings.threads == 9);
  CHECK(settings.memory == 1U << 30U);
  CHECK(settings.max_entry == 10U << 20U);
  CHECK(settings.max_clients == 5);
  CHECK(settings.fill_wait == 2s);
  CHECK(settings.catalog_poll == 50ms);
  CHECK(settings.log_level == "warn");
}

TEST_CASE_FIXTURE(Invocation, "a flag beats a variable, which beats the file") {
  write_file("max_clients = 5\n" + one_backend);
  variables["CISTERN_MAX_CLIENTS"] = "";
  CHECK(parse().settings.max_clients == 5);
  variables["CISTERN_MAX_CLIENTS"] = "6";
  CHECK(parse().settings.max_clients == 6);
  CHECK(parse({"--max-clients", "7"}).settings.max_clients == 7);
  CHECK(parse({"--max-clients", "7", "--max-clients", "8"}).settings.max_clients == 8);
}

TEST_CASE_FIXTURE(Invocation, "a variable replaces the whole URL of the file's one backend, and keeps the rest") {
  write_file(one_backend + "name = 'main'");
  variables["CISTERN_BACKEND"] = "mysql://other@my";
  const Backend backend = parse().settings.backends.at(0);
  CHECK(backend.name == "main");
  CHECK(backend.engine == Engine::mysql);
  CHECK(backend.password.empty());
  CHECK(to_string(backend.listen) == "localhost:1");
}

TEST_CASE_FIXTURE(Invocation, "a file has several backends, and its paths are relative to it") {
  write_file("version = 1\nrules = 'r.toml'\n" + two_backends);
  const Settings settings = parse().settings;
  CHECK(settings.rules == directory + "/r.toml");
  REQUIRE(settings.backends.size() == 2);
  CHECK(settings.backends[0].password.get() == "s3cret");
  CHECK(settings.backends[1].listen.path == directory + "/run/my.sock");
  check_flags({"--listen", "localhost:2"}, "--listen: the file has several backends");
}

TEST_CASE_FIXTURE(Invocation, "a file can spell one backend as the flags do") {
  write_file("backend = 'mysql://m@db'\nlisten = 'localhost:1'");
  CHECK(to_string(parse().settings.backends.at(0).server) == "db:3306");
}

TEST_CASE_FIXTURE(Invocation, "check takes the same options, or a part of them") {
  CHECK(parse({"check", "--rules", "r.toml"}).action == Action::check);
  CHECK(parse({"--backend", "mysql://m@db", "check"}).action == Action::check);
  check_flags({"check"}, "no backend is given");
  write_file("[[backend]]\nurl = 'mysql://m@db'");
  check_flags({"check"}, "c.toml:1: no address for clients");
}

TEST_CASE_FIXTURE(Invocation, "help lists every option but the secrets") {
  const Command help = parse({"check", "--help"});
  CHECK(help.action == Action::print);
  for (const Option& option : options()) {
    CHECK((help.text.find(flag_name(option.key)) == std::string::npos) == (option.value_name == secret));
  }
  CHECK(parse({"--version"}).text.starts_with("cistern "));
}

TEST_CASE_FIXTURE(Invocation, "a mistake on the command line names its flag and never a password") {
  const std::string url = "postgres://m:s3cret@db:5432";
  check_flags({}, "no backend is given");
  check_flags({"--backend", url}, "give --listen");
  check_flags({"--listen", "localhost:1"}, "give --backend");
  check_flags({"--backend", url, "--listen", "db:5432"}, "a database's own address");
  check_flags({"--backend", url, "--backend", url}, "--backend is given twice");
  check_flags({"--bakend", url}, R"(did you mean "--backend"?)");
  check_flags({"--bakend=" + url}, R"(did you mean "--backend"?)");
  check_flags({url}, "has no flag before it");
  check_flags({"check", url}, "has no flag before it");
  check_flags({"--listen", url}, "--listen: expected ADDRESS, not a URL");
  check_flags({"--config", url}, "--config: expected FILE, not a URL");
  check_flags({"--threads"}, "--threads");
  check_flags({"--threads", "0"}, "from 1 to 256");
  check_flags({"--memory", "256"}, "a number and a unit");
  check_flags({"--fill-wait", "0s"}, "--fill-wait: the least is 1ms");
  check_flags({"--rules", ""}, "--rules: the value is empty");
  variables["CISTERN_LOG_LEVEL"] = "debg";
  check_flags({}, R"(CISTERN_LOG_LEVEL: unknown level "debg"; did you mean "debug"?)");
}

TEST_CASE_FIXTURE(Invocation, "a mistake in the file names its line and never a password") {
  check_file("\nmax-entry = '1MB'", R"(c.toml:2: unknown key "max-entry"; did you mean "max_entry"?)");
  check_file("\nmemory = 'lots'", R"(c.toml:2: memory: "lots" is not a size)");
  check_file("threads = 1.5", "c.toml:1: threads: write one value");
  check_file("version = 2", "upgrade Cistern");
  check_file("[backend]", "c.toml:1: start each backend with a line [[backend]]");
  check_file("[[rule]]", "rules have a file of their own");
  check_file("[[backend]]\nurl = postgres://m:s3cret@db", "c.toml:2: ");
  check_file("[[backend]]\nurl = 'postgres://m:s3cret@db?sl=1'", R"(c.toml:2: url: unknown URL option "sl")");
  check_file(one_backend + "threads = 2", "c.toml:4: threads is for the whole process");
  check_file(one_backend + "[[backend]]\nlisten = 'localhost:2'", "c.toml:4: no database is named");
  check_file(one_backend + one_backend, R"(c.toml:4: two backends are named "postgres")");
  check_file(one_backend + one_backend + "name = 'b'", "c.toml:4: two backends listen on localhost:1");
}

}  // namespace cistern::config
