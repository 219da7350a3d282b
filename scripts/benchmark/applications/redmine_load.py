"""Redmine, a Rails application, on Puma. Most visitors are logged in, and 4 requests in 100 write."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness import PASSWORD, Endpoint, Server, run

from .application import Application, Request
from .dice import Dice
from .web import Visitor, find, web_server

PEOPLE, PROJECTS, ISSUES = 8, 4, 300
LONG_PASSWORD = PASSWORD * 2  # Redmine refuses a short one.


class Member(Visitor):
    def __init__(self, port: int, number: int) -> None:
        super().__init__(port)
        self._take_token(self.get("/login"))
        home = self.submit("/login", {"username": f"person{number}", "password": LONG_PASSWORD, "back_url": "/news"})
        find(r'id="(loggedas)"', home)
        self._take_token(home)

    def _take_token(self, page: str) -> None:
        self._token = find(r'name="csrf-token" content="(.+?)"', page)

    def submit(self, path: str, form: dict[str, object]) -> str:
        return self.post(path, {"authenticity_token": self._token, **form})


class Load(Application):
    TITLE = "Redmine"
    REQUESTS = 50
    UNSTEADY = [
        r"[\w/+]{86}==|\bkey=\w{40}",  # Tokens.
        r"-[0-9a-f]{8}\b",  # The random part of a form's name.
        r"\d\d:\d\d [AP]M|(less than a|(about )?\d+) (minute|hour)s?",  # Times and ages.
    ]

    @property
    def _site(self) -> Path:
        return self.folder / "redmine"

    def _variables(self, database: Endpoint) -> dict[str, str]:
        return {"RAILS_ENV": "production", "DATABASE_URL": database.url(), "SECRET_KEY_BASE": PASSWORD * 12,
                "SCHEMA": os.devnull, "REDMINE_INSTANCE": "default"}

    def seed(self, server: Server) -> None:
        # The copy leaves out the links to the system's own instance and its settings.
        shutil.copytree("/usr/share/redmine", self._site, ignore_dangling_symlinks=True,
                        ignore=shutil.ignore_patterns("database.yml", "Gemfile.lock", "instances"))
        instance = self._site / "instances" / "default"
        for name in ("tmp", "log", "config"):
            (instance / name).mkdir(parents=True)
        for place in (instance, self._site):
            (place / "config" / "database.yml").write_text("production:\n  adapter: postgresql\n")
        (self._site / "Gemfile.local").write_text("gem 'puma'\n")
        script = str(Path(__file__).with_name("redmine_seed.rb"))
        for step in (["install", "--local"], ["exec", "rake", "db:migrate"],
                     ["exec", "ruby", "bin/rails", "runner", script, LONG_PASSWORD, f"{PEOPLE}", f"{PROJECTS}",
                      f"{ISSUES}"]):
            run(["env", f"--chdir={self._site}", "bundle", *step], env=self._variables(server))

    @contextmanager
    def serve(self, database: Endpoint, dice: Dice) -> Iterator[Sequence[Request]]:
        def member() -> Member:
            return members[dice.popular(PEOPLE) - 1]

        def view(path: str) -> str:
            return (stranger if dice.random() < 0.25 else member()).get(path)

        def issue() -> str:
            return f"/issues/{dice.popular(ISSUES)}"

        def project() -> str:
            return f"/projects/project-{dice.popular(PROJECTS)}"

        def update() -> str:
            return member().submit(issue(), {"_method": "patch", "issue[done_ratio]": dice.randrange(0, 100, 10),
                                             "issue[notes]": dice.text(3)})

        def report() -> str:
            return member().submit(f"{project()}/issues", {"issue[tracker_id]": 1, "issue[subject]": dice.text(3)})

        puma = ["bundle", "exec", "puma", "--bind=tcp://127.0.0.1:{port}"]
        with web_server(puma, self._site, self._variables(database)) as port:
            stranger, members = Visitor(port), [Member(port, 1 + number) for number in range(PEOPLE)]
            yield [Request(53, lambda: view(issue())), Request(17, lambda: view(f"{project()}/issues")),
                   Request(9, lambda: view(project())), Request(5, lambda: view("/")),
                   Request(5, lambda: member().get("/my/page")), Request(4, lambda: view("/projects")),
                   Request(3, lambda: view(f"{project()}/roadmap")), Request(3.2, update), Request(0.8, report)]

    def steady(self, response: str) -> str:
        """An issue's watchers are read in no order."""
        return re.sub(r'(?<=<ul class="watchers">).*?(?=</ul>)', lambda items: str(sorted(items[0].split("</li>"))),
                      super().steady(response))
