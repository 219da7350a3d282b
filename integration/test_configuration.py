"""The program's flags, variables and files, and `cistern check`."""

import os
import re
import subprocess
from contextlib import contextmanager

import pytest

from harness import CACHE_EVERYTHING, PASSWORD, ROOT, Endpoint, Process, cistern_binary, free_port, scratch_directory
from harness.proxy import accepts_connections


def cistern(*arguments, **variables):
    return subprocess.run([cistern_binary(), *arguments], env={**os.environ, **variables}, capture_output=True,
                          text=True, timeout=60)


@pytest.fixture
def directory():
    with scratch_directory() as made:
        yield made


@contextmanager
def serving(directory, command, *ports):
    process = Process(command, directory / "cistern.log")
    process.wait_until(lambda: all(map(accepts_connections, ports)), "Cistern to listen")
    try:
        yield process
    finally:
        status = process.stop()
    assert status == 0, process.output()


def documented(page):
    return (ROOT / "docs" / page).read_text()


def toml_example(page):
    return re.search(r"```toml\n(.*?)```", documented(page), re.DOTALL)[1]


def test_the_documented_options_are_those_of_the_help():
    shown = cistern("--help")
    assert shown.returncode == 0
    assert set(re.findall(r"^  (--(?!version)[a-z-]+) ", shown.stdout, re.MULTILINE)) == set(
        re.findall(r"^\| `(--[a-z-]+)`", documented("configuration.md"), re.MULTILINE))


def test_the_documented_keys_are_those_of_a_rule(directory):
    (directory / "rules.toml").write_text("[[rule]]\nno_such_key = 1\n")
    choices = cistern("check", "--rules", directory / "rules.toml").stderr.partition("the choices are ")[2]
    manual = re.sub(r"(?s)## Opaque routines.*?\n## ", "", documented("rules.md")) + documented("expiry.md")
    assert set(choices.strip().split(", ")) == set(re.findall(r"^\| `(\w+)`", manual, re.MULTILINE))


def test_the_documented_files_serve_both_engines_from_one_process(postgres, mysql, directory):
    fronts = [Endpoint("postgres", free_port()), Endpoint("mysql", free_port())]
    text = toml_example("configuration.md")
    for server, front, port in zip([postgres, mysql], fronts, [6432, 6033]):
        text = re.sub(rf'{server.engine}://[^"]+', server.url("monitor"), text)
        text = text.replace(f':{port}"', f':{front.port}"')
    (directory / "etc").mkdir()
    (directory / "etc/cistern.toml").write_text(text)
    (directory / "etc/rules.toml").write_text(toml_example("rules.md"))

    with serving(directory, [cistern_binary(), "--config", "etc/cistern.toml"], *(front.port for front in fronts)):
        for server, front in zip([postgres, mysql], fronts):
            with server.connect() as direct, front.connect() as client:
                assert client.rows("SELECT version()") == direct.rows("SELECT version()")


def test_a_flag_beats_a_variable_which_beats_the_file(server, directory):
    in_file, in_variable, in_flag = free_port(), free_port(), free_port()
    (directory / "cistern.toml").write_text(f'[[backend]]\nlisten = "127.0.0.1:{in_file}"\n')
    environment = ["env", "CISTERN_CONFIG=cistern.toml", f"CISTERN_BACKEND={server.url('monitor')}"]
    variable = f"CISTERN_LISTEN=127.0.0.1:{in_variable}"
    for words, port in [([cistern_binary()], in_file),
                        ([variable, cistern_binary()], in_variable),
                        ([variable, cistern_binary(), "--listen", f"127.0.0.1:{in_flag}"], in_flag)]:
        with serving(directory, environment + words, port), Endpoint(server.engine, port).connect() as client:
            assert client.rows("SELECT 'here'") == [("here",)]
            assert [each for each in (in_file, in_variable, in_flag) if accepts_connections(each)] == [port]


def test_a_backend_on_a_unix_socket_is_cached(server, table, start_cistern):
    url = f"{server.engine}://monitor:{PASSWORD}@localhost/shop?socket={server.socket_path}"
    proxy = start_cistern(backend=url)
    assert proxy.warm(proxy.connect(), f"SELECT name FROM {table} WHERE id = 1").rows == [("apple",)]


@pytest.mark.parametrize("matcher", ['tables = ["{table}"]', "pattern = 'FROM\\s+{table}\\b'"])
def test_a_rule_excludes_the_reads_that_it_matches(make_table, start_cistern, matcher):
    excluded, other = make_table(), make_table()
    proxy = start_cistern(rules=f"[[rule]]\nname = 'no'\n{matcher.format(table=excluded)}\ncache = false\n"
                          + CACHE_EVERYTHING)
    client = proxy.connect()
    proxy.warm(client, f"SELECT name FROM {other}")
    assert proxy.runs(client, f"SELECT name FROM {excluded}", times=3) == 3


def test_a_rule_for_one_user_database_and_backend_leaves_other_users_alone(server, table, start_cistern):
    proxy = start_cistern(rules=CACHE_EVERYTHING + f"user = 'reader'\ndatabase = 'shop'\nbackend = '{server.engine}'")
    proxy.warm(proxy.connect("reader"), f"SELECT name FROM {table}")
    assert proxy.runs(proxy.connect("app"), f"SELECT name FROM {table}", times=3) == 3


@pytest.mark.parametrize("command", [[], ["check"]], ids=["serve", "check"])
def test_a_faulty_rules_file_stops_the_program(postgres, directory, command):
    rules = directory / "rules.toml"
    rules.write_text('[[rule]]\nname = "a"\ntll = "1m"\n')
    done = cistern(*command, "--backend", postgres.url("monitor"), "--listen", f"127.0.0.1:{free_port()}",
                   "--rules", rules)
    assert done.returncode == 2
    assert done.stderr == f'cistern: {rules}:3: unknown key "tll"; did you mean "ttl"?\n'


def test_check_passes_a_sound_setup(server):
    done = cistern("check", "--rules", ROOT / "rules/examples/shop.toml", CISTERN_BACKEND=server.url("monitor"))
    assert done.returncode == 0, done.stdout + done.stderr
    assert "shop.toml: 4 rules" in done.stdout
    assert f"ok    {server.engine}: " in done.stdout


def test_check_warns_of_a_rule_for_an_unknown_backend(postgres, directory):
    (directory / "rules.toml").write_text(CACHE_EVERYTHING + "backend = 'main'")
    done = cistern("check", "--backend", postgres.url("monitor"), "--rules", directory / "rules.toml")
    assert done.returncode == 0
    assert 'warn  rule "everything" never matches: no backend is named "main"' in done.stdout


def test_check_reports_a_wrong_password_without_showing_it(server):
    done = cistern("check", "--backend", server.url("monitor").replace(PASSWORD, "hunter2"))
    assert done.returncode == 1
    assert re.search(r"^FAIL .*password", done.stdout, re.MULTILINE)
    assert "hunter2" not in done.stdout + done.stderr


def test_check_reports_a_server_that_is_down(engine):
    port = free_port()
    done = cistern("check", "--backend", Endpoint(engine, port).url("monitor"))
    assert done.returncode == 1
    assert re.search(rf"^FAIL .*{port}", done.stdout, re.MULTILINE)
