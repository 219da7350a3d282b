"""A pool without a users file checks logins against the database's own verifiers."""

import re
import subprocess

import psycopg2
import pytest

from harness import PASSWORD, DatabaseError, cistern_binary, eventually
from harness.mysql_server import is_mariadb

GRANT = "GRANT SELECT (rolname, rolpassword, rolvaliduntil) ON pg_catalog.pg_authid TO monitor"
NATIVE = "" if is_mariadb() else "WITH mysql_native_password"


def as_superuser_in_shop(server, sql):
    with server.superuser("shop") as root:
        root.run(sql)


@pytest.fixture
def start(server, start_pool):
    if server.engine == "postgres":
        as_superuser_in_shop(server, GRANT)
    yield lambda flags=(), **options: start_pool(users=None, flags=["--catalog-poll", "100ms", *flags], **options)
    if server.engine == "postgres":
        as_superuser_in_shop(server, "REVOKE ALL ON pg_catalog.pg_authid FROM monitor")


@pytest.fixture
def set_password(server, table):
    """Of a new user, `clerk`."""
    def change(password):
        server.administer(f"ALTER USER clerk PASSWORD '{password}'" if server.engine == "postgres"
                          else f"ALTER USER clerk IDENTIFIED {NATIVE} BY '{password}'")

    server.administer(*(["CREATE USER clerk IN ROLE app"] if server.engine == "postgres"
                        else ["CREATE USER clerk", "GRANT ALL ON shop.* TO clerk"]))
    change(PASSWORD)
    yield change
    server.administer("DROP USER IF EXISTS clerk")


def log_in(pool, user, password):
    client = pool.dial()
    try:
        client.login(user, password)
    except DatabaseError:
        return None
    return client


def test_clients_share_a_connection_and_hit_without_one(server, start, table, apple):
    pool = start()
    for _ in range(3):
        pool.connect().run(f"UPDATE {table} SET stock = 0")
    assert server.connections() == 1
    pool.warm(pool.connect(), apple)
    pool.connect().script("BEGIN", f"SELECT * FROM {table} FOR UPDATE")
    assert pool.connect().value(apple) == "apple"


def test_a_wrong_password_and_an_unknown_user_look_alike(start, apple):
    pool, messages = start(), set()
    pool.warm(pool.connect(), apple)
    for user, password in [("app", "wrong"), ("app", ""), ("nobody", PASSWORD), ("App", PASSWORD), ("a'b\\", "x")]:
        with pytest.raises(DatabaseError) as caught:
            pool.dial().login(user, password)
        messages.add(str(caught.value).replace(user, "USER"))
    assert len(messages) == 1, messages


def test_a_changed_password_and_a_dropped_user_take_effect(server, start, set_password, table):
    pool = start(["--pool-idle-timeout", "100ms"])
    old = pool.connect("clerk")
    old.run(f"UPDATE {table} SET stock = 0")
    set_password("changed")
    new = eventually(lambda: log_in(pool, "clerk", "changed"), "the new password")
    assert not log_in(pool, "clerk", PASSWORD)
    eventually(lambda: server.connections("clerk") == 0, "the connection of the old password to close")
    for client in (old, new):
        client.run(f"UPDATE {table} SET stock = 1")
    server.administer("DROP USER clerk")
    eventually(lambda: not log_in(pool, "clerk", "changed"), "the user to be gone")


def test_an_entry_is_refreshed_in_the_background(server, start, table, apple):
    pool = start(rules='[[rule]]\nname = "fresh"\nttl = "2s"\nrefresh = true\n', flags=["--no-follow-changes"])
    client = pool.connect()
    pool.warm(client, apple)
    log = server.watch()
    client.close()
    eventually(lambda: log.runs(apple), "the refresh, with no client there")


@pytest.mark.only("postgres")
@pytest.mark.parametrize("password", ["pa\u00adss\u00a0\u2168", "\u0627\u0031"], ids=["normalised", "not allowed"])
def test_passwords_go_through_saslprep(start, start_pool, set_password, apple, password):
    set_password(password)
    for pool in (start(), start_pool(users=f'[[user]]\nname = "clerk"\npassword = "{password}"\n')):
        with psycopg2.connect(host="127.0.0.1", port=pool.port, dbname="shop", user="clerk", password=password) as link:
            (cursor := link.cursor()).execute(apple)
            assert cursor.fetchall() == [("apple",)]
        link.close()


@pytest.mark.only("postgres")
def test_an_md5_verifier_works_and_an_expired_password_does_not(server, start, set_password, apple):
    server.administer("SET password_encryption = md5", f"ALTER USER clerk PASSWORD '{PASSWORD}'",
                      "GRANT md5_logins TO clerk")
    pool = start()
    assert pool.connect("clerk").value(apple) == "apple"
    assert not log_in(pool, "clerk", "wrong")
    server.administer("ALTER USER clerk VALID UNTIL '2001-01-01'")
    eventually(lambda: not log_in(pool, "clerk", PASSWORD), "the password to expire")


@pytest.mark.only("postgres")
def test_pgbouncers_auth_query_works(server, start_pool, apple):
    as_superuser_in_shop(server, """
        CREATE OR REPLACE FUNCTION pg_catalog.lookup(who text, OUT usename name, OUT passwd text) SECURITY DEFINER
        LANGUAGE sql AS 'SELECT usename, passwd FROM pg_shadow WHERE usename = who'""")
    pool = start_pool(users=None, flags=["--auth-query", "SELECT * FROM lookup($1)"])
    assert pool.connect().value(apple) == "apple"
    assert not log_in(pool, "nobody", PASSWORD)


def check(server, user, *flags):
    return subprocess.run([cistern_binary(), "check", "--backend", server.url(user), *flags],
                          capture_output=True, text=True, check=False)


def test_check_gives_the_statement_to_run(server, set_password):
    done = check(server, "clerk", "--pool-size", "1")
    cure = re.search(r"verifiers.* run: (GRANT .*)", done.stdout + done.stderr)[1]
    assert done.returncode != 0
    as_superuser_in_shop(server, cure) if server.engine == "postgres" else server.administer(cure)
    assert "can read the database's verifiers" in check(server, "clerk", "--pool-size", "1").stdout
    if server.engine == "postgres":
        as_superuser_in_shop(server, "DROP OWNED BY clerk")


def test_check_tries_each_user_of_a_file(server, tmp_path):
    (tmp_path / "userlist.txt").write_text(f'"app" "{PASSWORD}"\n"reader" "hunter2"\n')
    done = check(server, "monitor", "--users", tmp_path / "userlist.txt")
    said = done.stdout + done.stderr
    assert done.returncode != 0 and "hunter2" not in said
    assert 'user "app" can log in' in said and 'user "reader" cannot log in' in said
