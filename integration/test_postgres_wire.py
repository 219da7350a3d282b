"""PostgreSQL's message sequences get the database's own replies, byte for byte."""

import pytest

from harness import DatabaseError
from harness.postgres_messages import (COPY_DONE, FLUSH, SYNC, bind, close_statement, describe_portal,
                                       describe_statement, error_of, execute, frame, parse, query, row_of, strings)

pytestmark = pytest.mark.only("postgres")

INT8 = 20


def kinds(replies):
    return "".join(reply.kind for reply in replies)


def rows(replies):
    return [row_of(reply.body) for reply in replies if reply.kind == "D"]


def unnamed(sql, *values, **options):
    return parse(sql) + bind(values, **options) + describe_portal() + execute()


@pytest.fixture
def by_id(table):
    return f"SELECT name, stock FROM {table} WHERE id = $1"


@pytest.fixture
def in_order(table):
    return f"SELECT id FROM {table} ORDER BY id"


@pytest.fixture
def client(proxy, by_id):
    """A connection for which `by_id` of 1 is already a hit."""
    connected = proxy.connect()
    proxy.server.until_hit(lambda: connected.exchange(unnamed(by_id, 1), SYNC), by_id)
    return connected


@pytest.fixture
def replay(server, client, table):
    """Holds a conversation direct and through Cistern, several times, and returns the replies, which must agree."""
    direct = server.connect()

    def play(conversation, hits):
        def compare():
            with_cistern = conversation(client)
            assert with_cistern == expected
            return with_cistern

        expected = conversation(direct)
        compare()
        compare()
        return server.until_hit(compare, f"FROM {table}") if hits else compare()

    return play


def test_a_named_statement_hits_and_can_be_closed(replay, by_id):
    def conversation(client):
        return (client.exchange(parse(by_id, "fruit"), describe_statement("fruit"), SYNC)
                + client.exchange(bind([2], "fruit"), execute(), SYNC)
                + client.exchange(bind([3], "fruit"), describe_portal(), execute(), SYNC)
                + client.exchange(close_statement("fruit"), SYNC)
                + client.exchange(bind([2], "fruit"), execute(), SYNC))

    replies = replay(conversation, hits=True)
    assert kinds(replies) == "1tTZ" "2DCZ" "2TDCZ" "3Z" "EZ"
    assert rows(replies) == [("pear", "20"), ("plum", None)]


def test_a_named_portal_gets_the_databases_replies(replay, by_id):
    messages = parse(by_id) + bind([3], portal="door") + describe_portal("door") + execute("door") + SYNC
    assert rows(replay(lambda client: client.exchange(messages), hits=False)) == [("plum", None)]


def test_a_parse_that_a_hit_answered_is_there_for_the_next_miss(client, by_id):
    client.exchange(unnamed("SELECT 'other', $1::int", 0), SYNC)
    client.exchange(unnamed(by_id, 1), SYNC)
    assert rows(client.exchange(bind([2]), execute(), SYNC)) == [("pear", "20")]

    client.exchange(parse(by_id, "fruit"), bind([1], "fruit"), describe_portal(), execute(), SYNC)
    client.exchange(query("SELECT 1"))
    assert client.rows("EXECUTE fruit (3)") == [("plum", None)]


def test_a_statement_name_cannot_be_used_twice(client, by_id):
    messages = parse(by_id, "fruit") + bind([1], "fruit") + describe_portal() + execute() + SYNC
    assert kinds(client.exchange(messages)) == "12TDCZ"
    assert error_of(client.exchange(messages)[0].body).code == "42P05"


def test_each_format_and_parameter_type_gets_its_own_bytes(replay, by_id):
    def conversation(client):
        return [reply for messages in (
            unnamed(by_id, 1),
            unnamed(by_id, 1, binary_results=True),
            unnamed(by_id, b"\0\0\0\2"),
            unnamed(by_id, b"0002"),  # The same bytes as the text 0002, but in binary they are a large number.
            unnamed(by_id, "0002"),
            unnamed(by_id, None),
            parse(by_id, types=[INT8]) + bind([(3).to_bytes(8)]) + execute(),
        ) for reply in client.exchange(messages, SYNC)]

    assert rows(replay(conversation, hits=True)) == [
        ("apple", "10"), ("apple", "\0\0\0\n"), ("pear", "20"), ("pear", "20"), ("plum", None)]


def test_a_flush_gets_its_replies_without_a_sync(replay, by_id):
    def conversation(client):
        return client.exchange(unnamed(by_id, 1), FLUSH, until="C") + client.exchange(SYNC)

    assert kinds(replay(conversation, hits=False)) == "12TDCZ"


def test_a_long_pipeline_keeps_its_order(replay, by_id):
    batches = [unnamed(by_id, 1 + n % 3) + SYNC if n % 5 else query(f"SELECT {n}") for n in range(200)]
    assert len(rows(replay(lambda client: client.exchange(*batches, until="Z" * 200), hits=False))) == 200


def test_a_pipelined_read_sees_the_write_before_it(client, by_id, table):
    read, write = unnamed(by_id, 1), unnamed(f"UPDATE {table} SET stock = stock + 1")
    replies = client.exchange(read, SYNC, write, read, SYNC, write, SYNC, read, SYNC, until="ZZZZ")
    assert [stock for _, stock in rows(replies)] == ["10", "11", "12"]


def test_messages_may_arrive_a_byte_at_a_time(replay, by_id):
    def conversation(client):
        for byte in unnamed(by_id, 2) + SYNC:
            client.wire.write(bytes([byte]))
        return client.read_through()

    assert rows(replay(conversation, hits=True)) == [("pear", "20")]


@pytest.mark.parametrize("limit, expected", [(1, "12DsZ"), (3, "12DDDsZ"), (4, "12DDDCZ")])
def test_a_row_limit_is_kept(replay, in_order, limit, expected):
    def conversation(client):
        return (client.exchange(parse(in_order), bind(), execute(), SYNC)
                + client.exchange(parse(in_order), bind(), execute(limit=limit), SYNC))

    assert kinds(replay(conversation, hits=True)) == "12DDDCZ" + expected


def test_a_portal_is_paged_across_syncs_in_a_transaction(replay, in_order):
    def conversation(client):
        replies = client.exchange(query("BEGIN"))
        replies += client.exchange(parse(in_order), bind(portal="page"), execute("page", 1), SYNC)
        for _ in range(3):
            replies += client.exchange(execute("page", 1), SYNC)
        return replies + client.exchange(query("COMMIT"))

    assert rows(replay(conversation, hits=False)) == [("1",), ("2",), ("3",)]


def test_a_portal_that_a_hit_finished_is_still_there_in_a_transaction(replay, by_id):
    def conversation(client):
        return (client.exchange(query("BEGIN")) + client.exchange(unnamed(by_id, 1), SYNC)
                + client.exchange(describe_portal(), execute(), SYNC) + client.exchange(query("COMMIT")))

    assert kinds(replay(conversation, hits=False)) == "CZ" "12TDCZ" "TCZ" "CZ"


def test_an_error_skips_a_cached_read_until_the_sync(replay, by_id):
    def conversation(client):
        return (client.exchange(parse("nonsense"), FLUSH, until="E") + client.exchange(unnamed(by_id, 1), SYNC)
                + client.exchange(unnamed(by_id, 1), SYNC))

    assert kinds(replay(conversation, hits=True)) == "EZ" "12TDCZ"


def test_a_hit_carries_the_transaction_status_and_a_failed_transaction_gets_none(replay, in_order):
    def conversation(client):
        return [reply for sql in (in_order, "BEGIN", in_order, "SELECT 1 / 0", in_order, "ROLLBACK", in_order)
                for reply in client.exchange(query(sql))]

    assert b"".join(reply.body for reply in replay(conversation, hits=False) if reply.kind == "Z") == b"ITTEEII"


def test_empty_queries_and_several_statements_pass(replay, in_order):
    def conversation(client):
        return client.exchange(query(""), unnamed(""), SYNC, query(f"{in_order}; {in_order}"), until="ZZZ")

    assert kinds(replay(conversation, hits=False)) == "IZ" "12nIZ" "TDDDCTDDDCZ"


@pytest.mark.parametrize("extended", [False, True], ids=["simple", "extended"])
class TestCopy:
    @staticmethod
    def start(sql, extended):
        return unnamed(sql) + SYNC if extended else query(sql)

    def test_out(self, replay, table, extended):
        replies = replay(lambda client: client.exchange(self.start(f"COPY {table} TO STDOUT", extended)), hits=False)
        assert b"".join(body for kind, body in replies if kind == "d") == b"1\tapple\t10\n2\tpear\t20\n3\tplum\t\\N\n"

    def test_in_invalidates(self, proxy, client, table, extended):
        count = f"SELECT count(*) FROM {table}"
        proxy.warm(client, count)
        client.exchange(self.start(f"COPY {table} FROM STDIN", extended), until="G")
        lines = [frame("d", f"{key}\tfig\t1\n".encode()) for key in range(4, 20_004)]
        # The server ignored the Sync that came before the data, so libpq sends another.
        assert kinds(client.exchange(*lines, COPY_DONE, SYNC if extended else b"")) == "CZ"
        assert client.value(count) == "20003"
        assert proxy.warm(client, count).rows == [("20003",)]

    @pytest.mark.parametrize("ending", [frame("f", strings("changed my mind")), frame("d", b"bad\n") + COPY_DONE],
                             ids=["by-client", "by-server"])
    def test_in_that_fails_leaves_the_connection_in_step(self, proxy, client, table, extended, ending):
        client.exchange(self.start(f"COPY {table} FROM STDIN", extended), until="G")
        assert kinds(client.exchange(frame("d", b"4\tfig\t1\n"), ending, SYNC if extended else b"")) == "EZ"
        assert proxy.warm(client, f"SELECT count(*) FROM {table}").rows == [("3",)]


def test_a_notification_reaches_an_idle_listener_and_is_not_stored(proxy, client, in_order):
    client.run("LISTEN news")
    proxy.warm(client, in_order)
    proxy.connect().run("NOTIFY news, 'fresh'")
    kind, body = client.read_message()
    assert (kind, body[4:]) == ("A", strings("news", "fresh"))
    assert kinds(client.exchange(query(in_order))) == "TDDDCZ"


def test_a_notice_comes_every_time(replay, table):
    truncated_name = "a" * 70
    read = query(f"SELECT id AS {truncated_name} FROM {table} WHERE id = 1")
    assert kinds(replay(lambda client: client.exchange(read), hits=False)) == "NTDCZ"


def test_a_prepared_star_fails_after_its_table_gains_a_column(proxy, table):
    client, read = proxy.connect(prepared=True), f"SELECT * FROM {table} WHERE id = ?"
    proxy.warm(client, read, 1)
    client.script(f"ALTER TABLE {table} ADD colour text")
    proxy.warm(proxy.connect(prepared=True), read, 1)
    with pytest.raises(DatabaseError, match="0A000"):
        client.run(read, 1)
