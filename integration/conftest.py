"""A test that takes `server`, `table` or `proxy` runs on both engines, unless it is marked `only(ENGINE)`."""

import itertools
import os
from contextlib import ExitStack

import pytest

from harness import (CACHE_EVERYTHING, SERVERS, USERS, Cistern, MySQLServer, PostgresServer, RedisServer,
                     exit_on_signals)
from harness.mysql_server import is_mariadb

# Each server lacks the other's login plugins.
collect_ignore = ["test_mysql_sha2_login.py" if is_mariadb() else "test_mariadb_plugins.py"]

serial_numbers = itertools.count()


def pytest_configure(config):
    config.addinivalue_line("markers", "only(engine): run on this engine alone")
    config.addinivalue_line("markers", "memory: measures resident memory, which sanitizers swell")
    config.addinivalue_line("markers", "long: keeps a core busy for many seconds")
    # No test needs a public authority, and MariaDB's connector reads them all again for each connection.
    os.environ["SSL_CERT_FILE"] = os.devnull
    exit_on_signals()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Workers take tests in runs. One long test goes before each of the first files, so that no run has them all."""
    long = [[item] for item in items if item.get_closest_marker("long")]
    others = (item for item in items if not item.get_closest_marker("long"))
    files = [list(tests) for _, tests in itertools.groupby(others, lambda item: item.path)]
    items[:] = [item for one, file in itertools.zip_longest(long, files, fillvalue=[]) for item in one + file]


def pytest_generate_tests(metafunc):
    own_cases = any("engine" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize"))
    if "engine" in metafunc.fixturenames and not own_cases:
        only = metafunc.definition.get_closest_marker("only")
        metafunc.parametrize("engine", only.args if only else list(SERVERS))


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer() as started:
        yield started


@pytest.fixture(scope="session")
def mysql():
    with MySQLServer() as started:
        yield started


@pytest.fixture
def redis():
    with RedisServer() as started:
        yield started


@pytest.fixture
def server(engine, request):
    shared = request.getfixturevalue(engine)
    yield shared
    shared.close_clients()


@pytest.fixture(params=[False, True], ids=["text", "prepared"])
def prepared(request):
    return request.param


@pytest.fixture
def make_table(server):
    """Makes tables of three fruits, straight on the server, that app owns and reader may read."""
    names = []

    def make():
        name = f"fruit_{next(serial_numbers):04}"
        with server.connect() as owner:
            owner.script(
                f"CREATE TABLE {name} (id int PRIMARY KEY, name varchar(40), stock int)",
                f"INSERT INTO {name} VALUES (1, 'apple', 10), (2, 'pear', 20), (3, 'plum', NULL)",
                f"GRANT SELECT ON {name} TO reader",
            )
        names.append(name)
        return name

    yield make
    server.close_clients()
    with server.connect() as owner:
        owner.script(*(f"DROP TABLE IF EXISTS {name} CASCADE" for name in names))


@pytest.fixture
def table(make_table):
    return make_table()


@pytest.fixture
def apple(table):
    """A read of the first fruit's name."""
    return f"SELECT name FROM {table} WHERE id = 1"


@pytest.fixture
def make_database(server):
    names = []

    def make():
        names.append(f"store{next(serial_numbers)}")
        server.create_database(names[-1])
        return names[-1]

    yield make
    server.close_clients()
    for name in names:
        server.drop_database(name)


@pytest.fixture
def start_cistern(server, make_table, make_database):
    """Takes the options of `Cistern`. It ends before the test's tables and databases go, and its locks with it."""
    with ExitStack() as running:
        def start(*arguments, **options):
            proxy = running.enter_context(Cistern(server, *arguments, **options))
            running.callback(lambda: print(proxy.process.output()[-8000:]))  # Shown if the test failed.
            return proxy

        yield start


@pytest.fixture
def proxy(table, start_cistern):
    """A Cistern with one rule that caches everything, started after `table` was made."""
    return start_cistern(flags=["--threads", "2"], console=True)


@pytest.fixture
def store(server, make_database, start_cistern):
    """A Cistern, and a way to connect through it to an empty database with a table of items."""
    database = make_database()
    proxy = start_cistern(flags=["--threads", "2"], console=True)

    def connect(**options):
        return proxy.connect(database=database, **options)

    connect().script("CREATE TABLE item (id int PRIMARY KEY, qty int)", "INSERT INTO item VALUES (1, 10), (2, 20)")
    return proxy, connect


@pytest.fixture
def start_pool(table, start_cistern):
    """Starts a Cistern that checks logins itself, and shares `size` server connections."""
    def start(size=1, rules=CACHE_EVERYTHING, flags=(), users=USERS, **options):
        flags = ["--threads", "2", *(["--pool-size", str(size)] if size else []), *flags]
        return start_cistern(rules, flags, console=True, users=users, **options)

    return start


@pytest.fixture
def start_fleet(table, redis, start_cistern):
    """Starts an instance for each URL, and waits until each serves hits."""
    def start(urls=None, consistency="bounded", rules=CACHE_EVERYTHING, flags=(), **options):
        fleet = [start_cistern(rules, ["--threads", "1", "--redis", url, "--consistency", consistency, *flags],
                               console=True, **options) for url in urls or [redis.url()] * 3]
        for proxy in fleet:
            with proxy.connect() as client:
                proxy.warm(client, f"SELECT 0 FROM {table}")
        return fleet

    return start


@pytest.fixture
def admin(proxy):
    return proxy.admin()
