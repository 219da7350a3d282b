"""Each key of a rule does what it says to real reads."""

import ctypes
import time

import pytest

from harness import CACHE_EVERYTHING, eventually


def rule(*lines):
    return "\n".join(["[[rule]]", 'name = "under-test"', *lines, ""])


def test_an_outside_write_shows_once_the_ttl_has_passed(server, start_cistern, table, apple):
    proxy = start_cistern(rule('ttl = "500ms"'))
    client = proxy.connect()
    proxy.warm(client, apple)
    server.connect().run(f"UPDATE {table} SET name = 'fig'")
    time.sleep(0.5)
    assert client.value(apple) == "fig"
    assert proxy.warm(client, apple).rows == [("fig",)]


def test_hits_do_not_prolong_an_entry(start_cistern, apple):
    proxy = start_cistern(rule('ttl = "300ms"'))
    client = proxy.connect()
    proxy.warm(client, apple)
    assert eventually(lambda: proxy.runs(client, apple), "the entry to expire") == 1


@pytest.mark.parametrize("lines, runs", [((), 1), (("cache_empty = false",), 3)], ids=["default", "off"])
def test_cache_empty(start_cistern, table, apple, prepared, lines, runs):
    proxy = start_cistern(rule(*lines))
    client = proxy.connect(prepared=prepared)
    proxy.warm(client, apple)
    assert proxy.runs(client, f"SELECT name FROM {table} WHERE id = ?", 404, times=3) == runs


def test_the_first_rule_that_matches_decides(start_cistern, make_table, table, apple):
    other = make_table()
    proxy = start_cistern(rule(f'tables = ["{table}"]', "cache = false") + CACHE_EVERYTHING)
    client = proxy.connect()
    proxy.warm(client, f"SELECT name FROM {other}")
    assert proxy.runs(client, apple, times=3) == 3


def test_a_disabled_rule_is_passed_over(start_cistern, apple):
    proxy = start_cistern(rule("enabled = false", "cache = false") + CACHE_EVERYTHING)
    assert proxy.warm(proxy.connect(), apple).rows == [("apple",)]


def test_the_tables_matcher_sees_through_a_view(server, start_cistern, make_table, table):
    other = make_table()
    server.connect().run(f"CREATE VIEW view_of_{table} AS SELECT name FROM {table}")
    proxy = start_cistern(rule(f'tables = ["{table}"]'))
    client = proxy.connect()
    proxy.warm(client, f"SELECT name FROM view_of_{table}")
    assert proxy.runs(client, f"SELECT name FROM {other}", times=3) == 3
    client.run(f"DROP VIEW view_of_{table}")


def test_the_pattern_matcher(start_cistern, table, prepared):
    proxy = start_cistern(rule("pattern = '(?i)^select name from'"))
    client = proxy.connect(prepared=prepared)
    proxy.warm(client, f"SELECT name FROM {table} WHERE id = ?", 1)
    assert proxy.runs(client, f"SELECT stock FROM {table} WHERE id = ?", 1, times=3) == 3


def test_the_digest_matcher(start_cistern, table, prepared):
    """Rules files hold digests, so the way that they are made must not change."""
    xxh3, text = ctypes.CDLL("libxxhash.so.0").XXH3_64bits, f"select name from {table} where id = ?".encode()
    xxh3.restype = ctypes.c_uint64
    proxy = start_cistern(rule(f'digest = "{xxh3(text, ctypes.c_size_t(len(text))):016x}"'))
    client = proxy.connect(prepared=prepared)
    proxy.warm(client, f"SELECT name FROM {table} WHERE id = ?", 1)
    proxy.warm(client, f"select  name from {table} /* again */ where id=?", 2)
    assert proxy.runs(client, f"SELECT name FROM {table} WHERE id > ?", 1, times=3) == 3


def test_the_user_matcher(start_cistern, apple):
    proxy = start_cistern(rule('user = "reader"'))
    proxy.warm(proxy.connect("reader"), apple)
    assert proxy.runs(proxy.connect("app"), apple, times=3) == 3


def test_the_database_matcher(server, start_cistern, make_database, table, apple):
    other = make_database()
    server.connect(database=other).run(f"CREATE TABLE {table} (id int PRIMARY KEY, name text)")
    proxy = start_cistern(rule(f'database = "{other}"'))
    proxy.warm(proxy.connect(database=other), apple)
    assert proxy.runs(proxy.connect(), apple, times=3) == 3


def test_the_backend_matcher(engine, start_cistern, apple):
    """A backend that is given by a flag is named after its engine."""
    rules = rule('backend = "another"', "cache = false") + f'[[rule]]\nname = "own"\nbackend = "{engine}"\n'
    proxy = start_cistern(rules)
    assert proxy.warm(proxy.connect(), apple).rows == [("apple",)]


def test_all_matchers_of_a_rule_must_match(start_cistern, make_table, table, apple):
    other = make_table()
    proxy = start_cistern(rule('user = "reader"', f'tables = ["{table}"]'))
    proxy.warm(proxy.connect("reader"), apple)
    assert proxy.runs(proxy.connect("app"), apple, times=3) == 3
    assert proxy.runs(proxy.connect("reader"), f"SELECT name FROM {other}", times=3) == 3


def test_invalidate_false_keeps_an_entry_through_a_write(start_cistern, table, apple):
    proxy = start_cistern(rule("invalidate = false"))
    client = proxy.connect()
    proxy.warm(client, apple)
    client.run(f"UPDATE {table} SET name = 'fig'")
    assert client.value(apple) == "apple"


def test_allow_volatile_caches_the_clock(start_cistern, table, apple):
    proxy = start_cistern(rule('user = "reader"', "allow_volatile = true") + CACHE_EVERYTHING)
    read, strict = f"SELECT now() FROM {table} WHERE id = 1", proxy.connect("app")
    proxy.warm(proxy.connect("reader"), read)
    proxy.warm(strict, apple)
    assert proxy.runs(strict, read, times=3) == 3
