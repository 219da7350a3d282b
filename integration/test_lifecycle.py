"""Shutting down, the log's formats, running out of descriptors, and the deployment files' settings."""

import json
import resource
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import yaml

from harness import ROOT, USERS, DatabaseError, cistern_binary, eventually, run
from harness.sockets import accepts_connections


def terminate(proxy):
    proxy.expect_death()
    proxy.process.send_signal(signal.SIGTERM)
    eventually(lambda: not accepts_connections(proxy.port), "the listener to close")


def exit_status(proxy):
    eventually(lambda: not proxy.process.running, "Cistern to end")
    return proxy.process.stop()


@pytest.mark.parametrize("pooled", [False, True], ids=["relayed", "pooled"])
def test_sigterm_under_load_cuts_off_no_transaction(server, table, start_cistern, pooled):
    proxy = start_cistern(flags=["--drain-timeout", "10m", *(["--pool-size", "4"] if pooled else [])], console=True,
                          users=USERS if pooled else None)
    acknowledged, slow = [], proxy.connect()
    proxy.connect()  # Neither an idle client nor a silent one holds anything up.
    proxy.dial()

    def write(number, client):
        for key in range(number * 1_000_000, (number + 1) * 1_000_000):
            try:
                client.run("BEGIN")
            except (DatabaseError, OSError):
                return
            client.run(f"INSERT INTO {table} (id) VALUES (?)", key)
            client.run("COMMIT")
            acknowledged.append(key)

    slow.script("BEGIN", f"UPDATE {table} SET name = 'quince' WHERE id = 1")
    with ThreadPoolExecutor(8) as threads:
        jobs = [threads.submit(write, number, proxy.connect()) for number in range(1, 9)]
        eventually(lambda: len(acknowledged) > 200, "the load")
        terminate(proxy)
    for job in jobs:
        job.result()
    assert proxy.http("/readyz")[0] == 503
    slow.run("COMMIT")
    assert exit_status(proxy) == 0
    stored = server.connect().rows(f"SELECT id FROM {table} WHERE id > 3 OR name = 'quince' ORDER BY id")
    assert [int(key) for key, in stored] == [1, *sorted(acknowledged)]


@pytest.mark.only("postgres")
def test_a_slow_reader_gets_the_whole_reply_of_its_last_write(server, table, apple, start_cistern):
    proxy = start_cistern(flags=["--drain-timeout", "10m"])
    client, idle, owner = proxy.connect(), proxy.connect(), server.connect()
    client.send(f"UPDATE {table} SET name = 'quince' WHERE id = 1 RETURNING repeat('x', 600000)")
    eventually(lambda: owner.value(apple) == "quince", "the commit")
    terminate(proxy)
    with pytest.raises(DatabaseError, match="shutting down"):
        idle.receive()
    client.send("SELECT 1")
    assert client.receive().rows == [("x" * 600_000,)]
    assert exit_status(proxy) == 0


def test_a_transaction_that_outlasts_the_deadline_is_rolled_back(server, table, apple, start_cistern):
    proxy = start_cistern()
    proxy.connect().script("BEGIN", f"UPDATE {table} SET name = 'quince' WHERE id = 1")
    terminate(proxy)
    assert exit_status(proxy) == 0
    assert server.connect().value(f"{apple} FOR UPDATE") == "apple"


def test_a_new_process_takes_the_port_over_and_no_request_fails(server, table, apple, start_cistern):
    old = start_cistern(flags=["--shutdown-delay", "3s"], console=True)
    served, has_ended = [], []

    def serve_requests():
        while not has_ended:
            with old.connect() as client:
                served.append(client.value(apple))

    with ThreadPoolExecutor(1) as threads:
        requests = threads.submit(serve_requests)
        try:
            old.expect_death()
            old.process.send_signal(signal.SIGTERM)
            eventually(lambda: old.http("/readyz")[0] == 503, "the old process to withdraw")
            start_cistern(listen=old.port)
            assert exit_status(old) == 0
            count = len(served)
            eventually(lambda: len(served) > count + 5 or requests.done(), "the new process to serve")
        finally:
            has_ended.append(True)
    requests.result()
    assert set(served) == {"apple"}
    with pytest.raises(RuntimeError, match="in use"):
        run([cistern_binary(), "--backend", server.url("monitor"), "--listen", f"127.0.0.1:{old.port}"], timeout=10)


@pytest.mark.only("postgres")
def test_each_line_of_a_json_log_is_an_object(table, start_cistern):
    proxy = start_cistern(flags=["--log-format", "json", "--log-level", "debug"])
    proxy.connect().run(f'SELECT now() AS "a\n""\\b" FROM {table}')
    lines = [json.loads(line) for line in proxy.process.output().splitlines()]
    assert all(list(line) == ["time", "level", "message"] for line in lines)
    assert any(line["level"] == "debug" and table in line["message"] for line in lines)


def test_running_out_of_descriptors_refuses_the_newcomer_alone(proxy, apple):
    client = proxy.connect()
    proxy.warm(client, apple)
    resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (70, 70))
    crowd = []
    with suppress(DatabaseError, ConnectionError):
        while len(crowd) < 70:
            crowd.append(proxy.connect())
    assert 0 < len(crowd) < 70
    assert all(each.value(f"{apple} FOR UPDATE") == "apple" for each in (client, *crowd))
    for each in crowd:
        each.close()
    assert eventually(proxy.try_connect, "room").value(apple) == "apple"


def test_the_deployment_files_name_real_variables_and_valid_rules(tmp_path):
    compose = yaml.safe_load((ROOT / "packaging/compose.yml").read_text())
    rules, deployment = yaml.safe_load_all((ROOT / "packaging/kubernetes.yml").read_text())
    [sidecar] = deployment["spec"]["template"]["spec"]["initContainers"]
    manual = (ROOT / "docs/configuration.md").read_text()
    for name in [*compose["services"]["first"]["environment"], *(variable["name"] for variable in sidecar["env"])]:
        name = name.removesuffix("_FILE")
        assert f"`{name}`" in manual or f"`--{name.removeprefix('CISTERN_').lower().replace('_', '-')}`" in manual
    (tmp_path / "rules.toml").write_text(rules["data"]["rules.toml"])
    assert "1 rule" in run([cistern_binary(), "check", "--rules", tmp_path / "rules.toml"])
