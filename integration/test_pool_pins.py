"""What cannot follow a client pins its connection, for as long as the cause lasts and no longer."""

import subprocess

import pytest

from harness import DatabaseError, eventually
from stacks import HERE

NO_RESERVE = ["--pool-reserve", "0"]
ASYNCPG_RESET = "SELECT pg_advisory_unlock_all();\nCLOSE ALL;\nUNLISTEN *;\nRESET ALL;"

# What makes the pin, its reason, a statement that fails without it, and what ends it.
PINS = [
    ("postgres", "CREATE TEMP TABLE scratch (a int)", "temporary_table", "SELECT * FROM scratch", "DROP TABLE scratch"),
    ("postgres", "SET search_path = pg_temp, public; CREATE TABLE scratch (a int)", "temporary_table",
     "SELECT * FROM scratch", "DISCARD TEMP"),
    ("postgres", "LISTEN news", "listen", "SELECT 1 / count(*) FROM pg_listening_channels()", "UNLISTEN news"),
    ("postgres", "SELECT pg_advisory_lock(1)", "named_lock",
     "SELECT 1 / count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()",
     "SELECT pg_advisory_unlock(1)"),
    ("postgres", "DECLARE c CURSOR WITH HOLD FOR SELECT 1", "held_cursor", "FETCH c", "CLOSE c"),
    ("postgres", "PREPARE p AS SELECT 1", "prepared_statement", "EXECUTE p", "DEALLOCATE p"),
    ("postgres", "SELECT pg_backend_pid()", "connection_id", None, ASYNCPG_RESET),
    ("mysql", "CREATE TEMPORARY TABLE scratch (a int)", "temporary_table", "SELECT * FROM scratch",
     "DROP TABLE scratch"),
    ("mysql", "SELECT GET_LOCK('job', 0)", "named_lock", None, "SELECT RELEASE_LOCK('job')"),
    ("mysql", "PREPARE p FROM 'SELECT 1'", "prepared_statement", "EXECUTE p", "DEALLOCATE PREPARE p"),
    ("mysql", "SET @large = REPEAT('x', 100000)", "user_variable", "PREPARE p FROM @large", None),
]


@pytest.fixture
def pool(start_pool):
    return start_pool(flags=NO_RESERVE)


def pins(admin):
    return [reason for reason, in admin.rows("SELECT pinned FROM connections WHERE pinned IS NOT NULL")]


def lend(pool, table):
    """Has another client use the only connection."""
    with pool.connect() as other:
        other.run(f"UPDATE {table} SET stock = 0")


@pytest.mark.parametrize("engine, make, reason, use", [pin[:4] for pin in PINS if pin[3] and pin[4]])
def test_what_a_client_leaves_behind_goes_to_nobody_else(pool, make, reason, use):
    first, second, admin = pool.connect(), pool.connect(), pool.admin()
    first.run(make)
    second.send(use)
    eventually(lambda: admin.value("SELECT waiting FROM pools") == "1", "the second to wait")
    assert pins(admin) == [reason]
    first.run(use)
    first.close()
    with pytest.raises(DatabaseError):
        second.receive()


@pytest.mark.parametrize("engine, make, reason, end", [(*pin[:3], pin[4]) for pin in PINS])
def test_a_pin_ends_with_its_cause(pool, table, make, reason, end):
    first, second, admin = pool.connect(), pool.connect(), pool.admin()
    first.run(make)
    second.send(f"DELETE FROM {table}")
    eventually(lambda: pins(admin) == [reason] and admin.value("SELECT waiting FROM pools") == "1", "the pin")
    eventually(lambda: admin.value("SELECT pinned FROM pools") == "1", "the pool to count it")
    first.run(end) if end else first.close()
    assert second.receive().affected == 3
    # A write that came during a reload of the catalog is pinned until the server has been asked.
    eventually(lambda: pins(admin) == [], "no pin")


@pytest.mark.parametrize("engine, steps", [
    ("postgres", ["SELECT pg_advisory_lock(1), pg_advisory_lock(1)", "SELECT pg_advisory_unlock(1)"]),
    ("postgres", ["DO $$ BEGIN EXECUTE 'SET app' || '.y = 5'; END $$", "BEGIN", ASYNCPG_RESET, "ROLLBACK"]),
    ("postgres", ["LISTEN a; LISTEN b", "UNLISTEN a"]),
    ("postgres", ["LISTEN a; CREATE TEMP TABLE scratch (a int)", "UNLISTEN *"]),
    ("postgres", ["CREATE TEMP TABLE scratch (a int)", "BEGIN", "DROP TABLE scratch", "ROLLBACK"]),
    ("mysql", ["SELECT GET_LOCK('a', 0), GET_LOCK('a', 0)", "SELECT RELEASE_LOCK('a')"]),
    ("mysql", ["SELECT GET_LOCK(CONCAT('a', 'b'), 0), GET_LOCK('c', 0)", "SELECT RELEASE_LOCK('c')"]),
    ("mysql", ["CREATE TEMPORARY TABLE scratch (a int); LOCK TABLES scratch READ", "UNLOCK TABLES"]),
])
def test_a_pin_lasts_while_any_cause_does_and_whoever_waits_is_told(start_pool, table, steps):
    pool = start_pool(flags=[*NO_RESERVE, "--pool-wait", "700ms"])
    holder = pool.connect()
    holder.script(*steps)
    with pytest.raises(DatabaseError, match="pinned"):
        lend(pool, table)
    assert "pinned" in pool.process.output()


@pytest.mark.parametrize("engine, text", [
    ("postgres", "SELECT 1; SELECT 1 / 0; LISTEN news; PREPARE p AS SELECT 1; SELECT pg_backend_pid()"),
    ("mysql", "DO 1; SELECT nothing; SELECT CONNECTION_ID(); PREPARE p FROM 'SELECT 1'"),
])
def test_a_statement_that_the_server_skipped_pins_nothing(pool, table, text):
    client = pool.connect()
    with pytest.raises(DatabaseError):
        client.run(text)
    lend(pool, table)
    assert pins(pool.admin()) == []


def test_the_reserve_serves_others_in_place_of_pinned_connections(server, start_pool, table):
    pool = start_pool(flags=["--pool-reserve", "1", "--pool-wait", "2s"])
    first, second, admin = pool.connect(), pool.connect(), pool.admin()
    first.run("CREATE TEMPORARY TABLE scratch (a int)")
    second.run("CREATE TEMPORARY TABLE scratch (a int)")
    with pytest.raises(DatabaseError, match="pinned"):
        lend(pool, table)
    first.run("DROP TABLE scratch")
    second.run("DROP TABLE scratch")
    lend(pool, table)
    eventually(lambda: admin.value("SELECT open FROM pools") == "1", "the reserve to be closed")


def test_a_rails_migration_leaves_no_pin(server, make_database, start_pool, tmp_path):
    database, pool, log = make_database(), start_pool(2, flags=NO_RESERVE), server.watch()
    (tmp_path / "1_create_posts.rb").write_text(
        """class CreatePosts < ActiveRecord::Migration[6.1]
          def change
            create_table(:authors) { |table| table.string :name, limit: 40, index: { unique: true } }
            create_table(:posts) { |table| table.references :author, foreign_key: true; table.timestamps }
            add_column :posts, :price, :decimal, precision: 8, scale: 2, default: 0
            add_reference :posts, :editor, foreign_key: { to_table: :authors }
            change_column :authors, :name, :string, limit: 80
            add_check_constraint :posts, "price >= 0" if connection.adapter_name == "PostgreSQL"
          end
        end""")
    command = ["timeout", "120", "/usr/bin/ruby", HERE / "migrate.rb", pool.url(database=database), tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as rails:
        assert rails.stdout.readline() == "migrated\n"
        assert log.runs("GET_LOCK('") + log.runs("pg_try_advisory_lock(") == 1
        admin = pool.admin()
        eventually(lambda: admin.value("SELECT count(*) FROM pools WHERE open <> idle") == "0" and pins(admin) == [],
                   "every connection to be free")
