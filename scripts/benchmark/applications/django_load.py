"""A bookshop on Django, which connects anew for each request. A quarter of the readers are logged in."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from harness import ROOT, Endpoint, Server, run

from .application import Application, Request
from .dice import Dice
from .web import Visitor, web_server

MEMBERS, AUTHORS, BOOKS = 8, 50, 300
SITE = [sys.executable, "-m", f"{__package__}.django_site"]
IMPORTS = {"PYTHONPATH": f"{ROOT / 'integration'}:{ROOT / 'scripts'}"}


class Load(Application):
    TITLE = "Django shop"
    REQUESTS = 200

    def seed(self, server: Server) -> None:
        run([*SITE, server.port, "seed"], env=IMPORTS)

    @contextmanager
    def serve(self, database: Endpoint, dice: Dice) -> Iterator[Sequence[Request]]:
        def member() -> Visitor:
            return members[dice.popular(MEMBERS) - 1]

        def anyone() -> Visitor:
            return member() if dice.random() < 0.25 else Visitor(port)

        with web_server([*SITE, database.port, "{port}"], self.folder, IMPORTS) as port:
            members = [Visitor(port) for _ in range(MEMBERS)]
            for number, visitor in enumerate(members, start=1):
                visitor.post(f"/log_in/{number}", {})
            yield [
                Request(60, lambda: anyone().get(f"/book/{dice.popular(BOOKS)}")),
                Request(22, lambda: anyone().get(f"/listing/{dice.popular(BOOKS // 20)}")),
                Request(8, lambda: anyone().get("/authors")),
                Request(6, lambda: anyone().get(f"/search/{dice.search_term()}")),
                Request(3, lambda: member().post(f"/buy/{dice.popular(BOOKS)}", {})),
                Request(1, lambda: member().post(f"/publish/{dice.popular(AUTHORS)}", {"title": dice.text(4)})),
            ]
