"""A REST API that sends statements in PostgREST's pattern. PostgREST itself does not run.

Each request is a transaction of prepared statements. One sets the caller's role and token for row security, and the
next builds the JSON of the response.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from hashlib import md5
from pathlib import Path

from psycopg import pq

from harness import Endpoint, Server

from .application import Application, Request
from .commands import Command
from .dice import Dice

PEOPLE, STORIES, CONNECTIONS = 50, 500, 4  # rest.sql has as many people and stories.

# PostgREST binds even the name of a setting that comes from the role, such as its timeout.
SETTINGS = ["'role'", "'request.jwt.claims'", "'search_path'", "$9", "'request.method'", "'request.path'",
            "'request.headers'", "'request.cookies'"]
INTRODUCE = "SELECT " + ", ".join(f"set_config({name}, ${n}, true)" for n, name in enumerate(SETTINGS, start=1))
AS_JSON = ("SELECT count(result) AS total, coalesce(json_agg(result), '[]') AS body, "
           + ", ".join(f"nullif(current_setting('response.{part}', true), '') AS {part}"
                       for part in ("headers", "status")) + " FROM source AS result")


def person_id(number: int) -> str:
    return md5(str(number).encode()).hexdigest()


class Connection:
    def __init__(self, database: Endpoint) -> None:
        self._libpq = pq.PGconn.connect(database.url().encode())
        self._prepared: list[str] = []

    def close(self) -> None:
        self._libpq.finish()

    def execute(self, statement: str, *parameters: object) -> list[bytes | None]:
        """The values of the first row, in binary."""
        if statement not in self._prepared:
            self._check(self._libpq.prepare(str(len(self._prepared)).encode(), statement.encode()))
            self._prepared.append(statement)
        result = self._libpq.exec_prepared(str(self._prepared.index(statement)).encode(),
                                           [str(each).encode() for each in parameters], result_format=pq.Format.BINARY)
        self._check(result)
        return [result.get_value(0, column) for column in range(result.nfields)]

    @staticmethod
    def _check(result: pq.abc.PGresult) -> None:
        if result.status == pq.ExecStatus.FATAL_ERROR:
            raise RuntimeError(result.error_message.decode())


class Api:
    def __init__(self, pool: Sequence[Connection], dice: Dice) -> None:
        self._pool, self._dice = pool, dice

    def story(self) -> str:
        return self._get("SELECT stories.*, coalesce(embedded.replies, '[]') AS replies FROM public.stories "
                         "LEFT JOIN LATERAL (SELECT json_agg(reply) AS replies FROM (SELECT content FROM "
                         "public.replies WHERE story = stories.id ORDER BY id) AS reply) AS embedded ON true "
                         "WHERE stories.id = $1", self._dice.popular(STORIES))

    def latest(self) -> str:
        return self._get("SELECT id, headline FROM public.stories ORDER BY id DESC LIMIT $1", 20)

    def person(self) -> str:
        return self._get("SELECT id, name FROM public.people WHERE id = $1", person_id(self._dice.popular(PEOPLE)))

    def bookmarks(self) -> str:
        owner = self._dice.popular(PEOPLE)
        return self._get("SELECT * FROM public.bookmarks WHERE person = $1 ORDER BY id", person_id(owner), owner)

    def reply(self) -> str:
        body = json.dumps({"story": self._dice.popular(STORIES), "content": self._dice.text(1)})
        return self._respond("POST", self._dice.popular(PEOPLE), "INSERT INTO public.replies (story, content) SELECT * "
                             "FROM json_to_record($1) AS body (story int, content text) RETURNING 1", body)

    def annotate(self) -> str:
        owner, body = self._dice.popular(PEOPLE), json.dumps({"note": self._dice.text(2)})
        return self._respond("PATCH", owner, "UPDATE public.bookmarks SET note = body.note "
                             "FROM json_to_record($1) AS body (note text) WHERE id = $2 RETURNING 1", body, owner)

    def _get(self, query: str, parameter: object, caller: int | None = None) -> str:
        signed_in = self._dice.random() < 0.75
        return self._respond("GET", (caller or self._dice.popular(PEOPLE)) if signed_in else None, query, parameter)

    def _respond(self, method: str, caller: int | None, query: str, *parameters: object) -> str:
        role = "signed_in" if caller else "anonymous"
        token: dict[str, object] = {"role": role}
        if caller:
            token.update(sub=person_id(caller), exp=4_000_000_000 + caller)
        headers = {"traceparent": self._dice.randbytes(16).hex()}  # No two requests have the same.
        connection = self._dice.choice(self._pool)
        connection.execute("BEGIN ISOLATION LEVEL READ COMMITTED " + ("READ ONLY" if method == "GET" else "READ WRITE"))
        connection.execute(INTRODUCE, role, json.dumps(token), "public", "10s", method, "/resource",
                           json.dumps(headers), "{}", "statement_timeout")
        row = connection.execute(f"WITH source AS ({query}) {AS_JSON}", *parameters)
        connection.execute("COMMIT")
        return str(row)


class Load(Application):
    TITLE = "REST API in PostgREST's pattern"
    REQUESTS = 2000

    def seed(self, server: Server) -> None:
        server.administer("CREATE ROLE anonymous ROLE app", "CREATE ROLE signed_in ROLE app")
        with server.connect() as owner:
            owner.script(Path(__file__).with_name("rest.sql").read_text())
        server.administer("ALTER ROLE app NOINHERIT")  # As PostgREST's authenticator is.

    @contextmanager
    def serve(self, database: Endpoint, dice: Dice) -> Iterator[Sequence[Request]]:
        with ExitStack() as opened:
            api = Api([opened.enter_context(closing(Connection(database))) for _ in range(CONNECTIONS)], dice)
            yield [Request(43, api.story), Request(19, api.latest), Request(19, api.bookmarks), Request(15, api.person),
                   Request(2, api.reply), Request(2, api.annotate)]

    def audience(self, read: Command, previous: Command | None) -> object:
        """Under row security, the role and the token that the statement before has set."""
        secured = not {"stories", "bookmarks"}.isdisjoint(read.shape.split())
        return previous.parameters[:2] if secured and previous else None
