"""Health checks, metrics and the dashboard's routes."""

import json
import re
import shutil
import socket
from contextlib import ExitStack

import pytest

from harness import ROOT, SERVERS, USERS, Cistern, eventually, run
from harness.relay import Relay

ADMIN, OFF = "admin:secret", '{"name": "everything", "enabled": false}'


def test_the_counts_equal_the_traffic_sent(server, proxy, table, apple):
    client, others = proxy.connect(), [proxy.connect() for _ in range(4)]
    for each in (client, *others):
        proxy.warm(each, apple)
    before, pear = proxy.metrics(), f"SELECT name FROM {table} WHERE id = 2"
    proxy.runs(client, apple, times=7)
    proxy.runs(client, f"{apple} FOR UPDATE", times=3)
    with server.locked(table):
        for each in others:
            each.send(pear)
        server.wait_for_blocked()
        proxy.wait_until_read()
    assert [each.receive().rows for each in others] == [[("pear",)]] * 4
    after = proxy.metrics()
    moved = {name: after[name] - before[name] for name in after
             if "_total" in name and not re.search("seconds|monitor", name)}
    assert {name: step for name, step in moved.items() if step} == {
        "cistern_hits_total": 7, "cistern_misses_total": 1, "cistern_merged_waits_total": 3,
        'cistern_bypasses_total{reason="locking_read"}': 3}
    timed = "cistern_database_duration_seconds_count"
    assert after[timed] - before[timed] == 4
    assert after[f'cistern_clients{{backend="{server.engine}"}}'] == 5


@pytest.mark.only("postgres")
def test_promtool_accepts_all_and_every_metric_that_is_named_exists(redis, start_cistern, tmp_path):
    proxy = start_cistern(flags=["--redis", redis.url(), "--follow-changes"], console=True, users=USERS)
    page, promtool = proxy.http("/metrics")[1], shutil.which("promtool")
    run([promtool, "check", "metrics"], page)
    panels = json.loads((ROOT / "packaging/grafana.json").read_text())["panels"]
    queries = [{"record": f"query{number}", "expr": target["expr"].replace("$__rate_interval", "1m")}
               for number, target in enumerate(target for panel in panels for target in panel["targets"])]
    (tmp_path / "queries.yml").write_text(json.dumps({"groups": [{"name": "grafana", "rules": queries}]}))
    run([promtool, "check", "rules", ROOT / "packaging/alerts.yml", tmp_path / "queries.yml"])

    def named(text):
        return set(re.findall(r"cistern_\w+", text))

    for file in ("grafana.json", "alerts.yml"):
        assert set() < named((ROOT / "packaging" / file).read_text()) <= named(page)
    assert named((ROOT / "docs/monitoring.md").read_text()) == set(re.findall(r"# TYPE (\w+)", page))


@pytest.mark.parametrize("engine", SERVERS)
def test_it_may_start_before_the_database(server, table, apple):
    with Relay(server) as relay:
        relay.refusing = True
        with Cistern(server, backend=relay.url("monitor"), console=True) as proxy:
            assert proxy.http("/healthz") == (200, "ok\n")
            assert proxy.http("/readyz") == (503, f"waiting for {server.engine}\n")
            relay.refusing = False
            eventually(lambda: proxy.http("/readyz")[0] == 200, "readiness")
            assert proxy.warm(eventually(proxy.try_connect, "a login"), apple).rows == [("apple",)]


@pytest.mark.only("postgres")
def test_a_change_needs_the_admins_login(proxy, admin):
    for login, status in [("", 401), ("admin:wrong", 401), ("nobody:secret", 401), ("viewer:secret", 403)]:
        assert proxy.http("/api/rule", "PUT", OFF, login)[0] == status
    for method, path, body in [("POST", "rules", '{"name": "new"}'), ("DELETE", "rule", '{"name": "everything"}'),
                               ("POST", "cache", '{"digest": "0x0000000000000001"}'), ("POST", "save", "")]:
        assert proxy.http(f"/api/{path}", method, body, "viewer:secret")[0] == 403
    assert proxy.http("/api/advice", "POST", '{"statement": "DELETE FROM rules"}', ADMIN)[0] == 404
    assert proxy.http("/api/digests", "POST", '{"sort": "1; DELETE FROM rules"}', ADMIN)[0] == 400
    assert proxy.http("/api/state")[0] == 401
    for method in ("POST", "GET", "OPTIONS"):  # What another site can make a browser send.
        assert proxy.http("/api/rule", method, OFF, ADMIN)[0] == 404
    for body in ("", "[", "[]", '{"name": 1, "enabled": true}', '{"name": "everything"}',
                 OFF.replace("}", ', "tll": "1s"}'), OFF.replace("false", '"perhaps"')):
        assert proxy.http("/api/rule", "PUT", body, ADMIN)[0] == 400
    assert proxy.http("/api/rule", "PUT", OFF.replace("everything", "' OR ''='"), ADMIN)[0] == 404
    assert json.loads(proxy.http("/api/state", login="viewer:secret")[1])["rules"][0]["enabled"] == 1
    assert proxy.http("/api/rule", "PUT", OFF, ADMIN)[0] == 200
    assert admin.rows("SELECT 1 FROM rules WHERE NOT enabled")


@pytest.mark.only("postgres")
def test_bad_and_silent_connections_do_not_fail_a_health_check(proxy):
    with ExitStack() as held:
        silent = [held.enter_context(socket.create_connection(("127.0.0.1", proxy.http_port))) for _ in range(300)]
        silent[-1].sendall(b"\x16\x03 nonsense\r\n\r\n")
        assert silent[-1].recv(100).startswith(b"HTTP/1.1 400")
        assert proxy.http("/healthz") == (200, "ok\n")
        assert proxy.http("/healthz?from=kubelet", "HEAD") == (200, "")
        assert proxy.http("/../etc/passwd")[0] == 404


@pytest.mark.only("postgres")
def test_passwords_cannot_be_tried_quickly(proxy):
    eventually(lambda: proxy.http("/api/state", login="admin:guess")[0] == 429, "the limit")
    eventually(lambda: proxy.http("/api/state", login=ADMIN)[0] == 200, "the limit to lift")


def test_the_manual_lists_every_cause_of_a_stop():
    causes = re.findall(r'^    {"(\w+)",', (ROOT / "src/policy/stop_cause.cpp").read_text(), re.MULTILINE)
    section = (ROOT / "docs/monitoring.md").read_text().partition("## Why hits stop")[2]
    assert len(causes) > 10 and [name for name in causes if f"`{name}`" not in section] == ["none"]
