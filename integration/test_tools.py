"""The engines' own programs work through Cistern, unchanged but for the port."""

import pytest

from harness import run
from harness.tools import mysql_tool, postgres_tool, shell, sysbench, transactions_done


def test_the_command_line_client_hits_and_follows_writes(server, proxy, table):
    read = f"SELECT name, stock FROM {table} WHERE id = 2;\n"
    client = shell(server, proxy)
    assert server.until_hit(lambda: run(client, read * 3), f"FROM {table}") == "pear\t20\n" * 3
    assert run(client, f"{read}UPDATE {table} SET stock = 21;\n{read}") == "pear\t20\npear\t21\n"


@pytest.fixture
def pgbench(server, start_cistern, make_database):
    """Runs pgbench through Cistern, on tables that it made through Cistern."""
    proxy, database = start_cistern(flags=["--threads", "2"]), make_database()

    def through_cistern(*arguments):
        return run(postgres_tool(server, "pgbench", proxy, *arguments, database=database))

    through_cistern("--initialize", "--quiet")
    through_cistern.client = proxy.connect(database=database)
    proxy.warm(through_cistern.client, "SELECT abalance FROM pgbench_accounts WHERE aid = 0")
    return through_cistern


@pytest.mark.only("postgres")
@pytest.mark.parametrize("protocol", ["simple", "extended", "prepared"])
def test_pgbench_select_only_runs_each_key_once(server, pgbench, protocol):
    def select_only():
        log = server.watch()
        report = pgbench("--select-only", "--no-vacuum", f"--protocol={protocol}", "--client=4", "--transactions=500",
                         "--random-seed=7")
        assert transactions_done(report) == 2000
        return log.runs("SELECT abalance FROM pgbench_accounts")

    assert 1900 < select_only() <= 2000  # 100,000 keys, so nearly all are new.
    assert select_only() == 0  # The same seed asks for the same keys.


@pytest.mark.only("postgres")
def test_pgbench_keeps_its_books_balanced(pgbench):
    def total(column, table):
        return pgbench.client.value(f"SELECT coalesce(sum({column}), 0) FROM pgbench_{table}")

    for protocol in ("simple", "extended", "prepared"):
        report = pgbench("--no-vacuum", f"--protocol={protocol}", "--client=4", "--transactions=50")
        assert transactions_done(report) == 200
        assert (total("abalance", "accounts") == total("tbalance", "tellers") == total("bbalance", "branches")
                == total("delta", "history"))


@pytest.mark.parametrize("prepares", ["auto", "disable"], ids=["prepared", "text"])
def test_sysbench_point_select_runs_each_key_once(server, start_cistern, make_database, prepares):
    proxy, database = start_cistern(flags=["--threads", "2"]), make_database()

    def through_cistern(script, *arguments):
        return run(sysbench(proxy, script, "--table-size=100", f"--db-ps-mode={prepares}", *arguments,
                            database=database))

    through_cistern("oltp_point_select", "prepare")
    client = proxy.connect(database=database)
    # The reload after sysbench's CREATE INDEX evicts when it ends. Behind a grant, no hit comes before that.
    client.run("GRANT SELECT ON sbtest1 TO reader")
    proxy.warm(client, "SELECT count(*), sum(k) FROM sbtest1")
    log = server.watch()
    report = through_cistern("oltp_point_select", "--threads=4", "--events=5000", "--rand-type=uniform", "run")
    assert transactions_done(report) == 5000
    assert log.runs("SELECT c FROM sbtest1") == 100

    assert transactions_done(through_cistern("oltp_read_write", "--events=50", "run")) == 50
    totals = "SELECT count(*), sum(k) FROM sbtest1"
    assert client.rows(totals) == server.connect(database=database).rows(totals)


SHOP = {
    "postgres": r"""
        CREATE TABLE maker (id serial PRIMARY KEY, name text NOT NULL, logo bytea, since date);
        CREATE TABLE part (id int PRIMARY KEY, maker int REFERENCES maker, price numeric(8, 2), note text);
        CREATE VIEW dear AS SELECT id FROM part WHERE price > 100;
        CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NEW; END $$;
        CREATE TRIGGER kept BEFORE UPDATE ON part FOR EACH ROW EXECUTE FUNCTION keep();
        INSERT INTO maker (name, logo, since) VALUES ('Åsa''s', '\x00ff0a', '2001-02-03'), (E'a\tb\n', NULL, NULL);
        INSERT INTO part SELECT n, 1 + n % 2, n / 7.0, repeat('é', n % 300) FROM generate_series(1, 4096) n;
    """,
    "mysql": r"""
        CREATE TABLE maker (id int AUTO_INCREMENT PRIMARY KEY, name text NOT NULL, logo blob, since date);
        CREATE TABLE part (id int PRIMARY KEY, maker int, price decimal(8, 2), note text,
                           FOREIGN KEY (maker) REFERENCES maker (id));
        CREATE VIEW dear AS SELECT id FROM part WHERE price > 100;
        CREATE TRIGGER kept BEFORE UPDATE ON part FOR EACH ROW SET NEW.note = OLD.note;
        INSERT INTO maker (name, logo, since) VALUES ('Åsa''s', x'00ff0a', '2001-02-03'), ('a\tb\n', NULL, NULL);
        INSERT INTO part WITH RECURSIVE side (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM side WHERE n < 63)
          SELECT a.n * 64 + b.n, 1 + b.n % 2, a.n * 3, repeat('é', b.n * 4) FROM side a, side b;
    """,
}


def dump(server, target, database):
    if server.engine == "mysql":
        return run(mysql_tool(server, "mysqldump", target, "--skip-comments", "--hex-blob", "--no-tablespaces",
                              database=database))
    lines = run(postgres_tool(server, "pg_dump", target, database=database)).splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith((r"\restrict", r"\unrestrict")))  # A random key.


def test_a_dump_and_a_restore_equal_direct_ones(server, start_cistern, make_database):
    original, restored_direct, restored_through = make_database(), make_database(), make_database()
    run(shell(server, server, original), SHOP[server.engine])
    proxy = start_cistern()
    expected = dump(server, server, original)
    assert "Åsa" in expected
    assert dump(server, proxy, original) == expected
    assert dump(server, proxy, original) == expected

    run(shell(server, server, restored_direct), expected)
    run(shell(server, proxy, restored_through), expected)
    assert dump(server, server, restored_through) == dump(server, server, restored_direct)
    assert proxy.warm(proxy.connect(database=restored_through), "SELECT count(*) FROM part").rows == [("4096",)]
