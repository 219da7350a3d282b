"""The users file, and what keeps logins from harming the database."""

import re
import socket
from contextlib import closing

import pytest

from harness import PASSWORD, ROOT, USERS, DatabaseError, cistern_binary, eventually, run
from harness.relay import Relay


def refusal(proxy, user, password):
    with pytest.raises(DatabaseError) as caught:
        proxy.dial().login(user, password)
    return str(caught.value).replace(user, "USER")


def test_a_wrong_password_and_an_unknown_user_look_alike_and_never_reach_the_database(start_pool, apple):
    pool = start_pool()
    assert refusal(pool, "app", "wrong") == refusal(pool, "monitor", PASSWORD) == refusal(pool, "nobody", "")
    assert pool.admin().rows("SELECT * FROM pools") == []
    assert pool.connect().value(apple) == "apple" and "wrong" not in pool.process.output()


def test_the_documented_file_a_secret_file_and_a_verifier_work(server, start_pool, apple, tmp_path):
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbf" + PASSWORD.encode() + b"\r\n")
    example = re.search(r"```toml\n(.*?)```", (ROOT / "docs/connections.md").read_text(), re.DOTALL)[1]
    with server.superuser() as root:
        verifier = root.value("SELECT rolpassword FROM pg_authid WHERE rolname = 'app'" if server.engine == "postgres"
                              else "SELECT authentication_string FROM mysql.user WHERE user = 'app'")
    users = example.replace('password = "secret"', f'verifier = "{verifier}"')
    pool = start_pool(users=users.replace("/run/secrets/reader", str(tmp_path / "secret")))
    assert [pool.connect(user).value(apple) for user in ("app", "reader")] == ["apple"] * 2


@pytest.mark.only("postgres")
def test_pgbouncers_user_list_works_with_each_kind_of_secret(server, start_pool, apple):
    server.administer("SET password_encryption = md5",
                      f"CREATE USER listed PASSWORD '{PASSWORD}' IN ROLE reader, md5_logins")
    secrets = dict(server.superuser().rows("SELECT usename, passwd FROM pg_shadow")) | {"reader": PASSWORD}
    users = ["app", "listed", "reader"]
    pool = start_pool(users="; PgBouncer\r\n" + "".join(f'"{name}" "{secrets[name]}" ""\r\n' for name in users))
    for name in users:
        assert pool.connect(name).value(apple) == "apple"
        assert "28P01" in refusal(pool, name, secrets["listed"])


@pytest.mark.parametrize("text, cause", [
    ("password = hunter2", "users.toml:3"), ('password = "hunter2', "users.toml:3"), ('password = ""', "empty"),
    ('verifier = "hunter2"', "a verifier is"), ('pasword = "hunter2"', 'did you mean "password"'), ("", "a password")])
def test_a_mistake_is_named_without_the_password(tmp_path, text, cause):
    (tmp_path / "users.toml").write_text(f'[[user]]\nname = "app"\n{text}\n')
    (tmp_path / "rules.toml").touch()
    with pytest.raises(RuntimeError, match=cause) as caught:
        run([cistern_binary(), "check", "--rules", tmp_path / "rules.toml", "--users", tmp_path / "users.toml"])
    assert "hunt" not in str(caught.value)


def test_the_file_reloads_and_a_removed_user_is_disconnected(start_pool, apple):
    pool = start_pool()
    reader = pool.connect("reader")
    pool.users_file.write_text("[[user")
    eventually(lambda: "old users stay" in pool.process.output(), "the error")
    pool.users_file.write_text("# Nobody.\n")
    eventually(lambda: "has no user" in pool.process.output(), "the second error")
    assert reader.value(apple) == "apple"
    pool.users_file.write_text(USERS.replace("reader", "monitor"))
    with pytest.raises(DatabaseError, match="removed"):
        reader.read_packet() if pool.engine == "mysql" else reader.receive()
    assert pool.connect("monitor").value("SELECT 1") == "1"


@pytest.mark.parametrize("engine, bar, admit", [
    ("postgres", "ALTER USER reader NOLOGIN", "ALTER USER reader LOGIN"),
    ("postgres", "REVOKE CONNECT ON DATABASE shop FROM PUBLIC; GRANT CONNECT ON DATABASE shop TO monitor",
     "GRANT CONNECT ON DATABASE shop TO PUBLIC"),
    ("mysql", "ALTER USER reader ACCOUNT LOCK", "ALTER USER reader ACCOUNT UNLOCK"),
])
def test_a_user_whom_the_database_bars_gets_no_hits(server, start_pool, apple, bar, admit):
    pool = start_pool(flags=["--catalog-poll", "50ms"])
    reader = pool.connect("reader")
    pool.warm(reader, apple)
    server.administer(bar)
    try:
        with pytest.raises(DatabaseError, match="28000|42501|4151|3118"):
            eventually(lambda: not reader.run(apple), "the refusal")
        with pytest.raises(DatabaseError):
            pool.connect("reader")
    finally:
        server.administer(admit)


def aborted(server):
    with server.superuser() as root:
        return int(root.rows("SHOW GLOBAL STATUS LIKE 'Aborted_connects'")[0][1])


def abandon(target, times):
    for _ in range(times):
        target.dial().close()


@pytest.mark.only("mysql")
def test_abandoned_logins_do_not_reach_mysql_with_users(server, start_pool, apple):
    pool = start_pool()
    pool.connect().run(apple)
    before = aborted(server)
    abandon(pool, 1000)
    assert aborted(server) == before
    with Relay(server) as relay:
        abandon(relay, 5)
        eventually(lambda: aborted(server) == before + 5, "the plain relay's to count")


@pytest.mark.only("mysql")
def test_relayed_logins_never_fail_max_connect_errors_times_in_a_row(server, start_cistern, table):
    server.administer("SET GLOBAL max_connect_errors = 20")
    try:
        proxy, log = start_cistern(), server.log_path.open()
        log.seek(0, 2)
        with closing(log), server.superuser() as root:
            before = aborted(server)
            idle = [socket.create_connection(("127.0.0.1", proxy.port)) for _ in range(60)]
            waiting = "SELECT count(*) FROM information_schema.processlist WHERE user LIKE 'unauth%'"
            eventually(lambda: root.value(waiting) == "9", "nine handshakes, and no more")
            for each in idle:
                each.close()
            abandon(proxy, 100)
            assert aborted(server) - before >= 100
            # A connection's number shows how many came between two logins that succeeded.
            logins = sorted(int(number) for number in re.findall(r"(\d+) Connect\t(?!Access)", log.read()))
            assert len(logins) > 8 and max(b - a - 1 for a, b in zip(logins, logins[1:])) < 20
    finally:
        server.administer("SET GLOBAL max_connect_errors = DEFAULT")
