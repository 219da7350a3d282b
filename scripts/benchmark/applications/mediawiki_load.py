"""A MediaWiki that keeps objects in APCu and sessions in the database. 3 requests in 100 are edits."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from harness import PASSWORD, Endpoint, Server, run

from .application import Application, Request
from .dice import Dice
from .web import ORIGIN, PHP, Visitor, find, php_server, php_variables

INSTALLED = Path("/usr/share/mediawiki")
ARTICLES, TEMPLATES, CATEGORIES, EDITORS = 200, 5, 10, 5
LONG_PASSWORD = PASSWORD * 3  # MediaWiki refuses a short one.

OVERRIDES = """
$wgDBserver = getenv('BENCH_DATABASE');
$wgSessionCacheType = CACHE_DB;
$wgMainCacheType = PHP_SAPI === 'cli-server' ? CACHE_ACCEL : CACHE_NONE;
[$wgCacheDirectory, $wgUploadDirectory] = [__DIR__ . '/localisation', __DIR__ . '/uploads'];
[$wgEnableEmail, $wgPingback, $wgUseInstantCommons, $wgRateLimits] = [false, false, false, []];
[$wgShowExceptionDetails, $wgDBerrorLog, $wgDebugLogGroups] = [true, false, []];
"""


def pages(dice: Dice) -> Iterator[tuple[str, str]]:
    for number in range(1, TEMPLATES + 1):
        yield f"Template:Notice{number}", "<div><b>{{{1}}}</b> " + dice.text(10) + "</div>"
    linked = ARTICLES * 11 // 10  # A wiki has red links too.
    for number in range(1, ARTICLES + 1):
        sections = [f"== {dice.text(2)} ==\n{dice.text(40)} [[Article{dice.popular(linked)}]] "
                    f"[[Article{dice.randint(1, linked)}]]" for _ in range(3)]
        yield f"Article{number}", "\n".join(["{{" + f"Notice{dice.popular(TEMPLATES)}|{dice.text(2)}" + "}}", *sections,
                                            f"[[Category:Subject{dice.popular(CATEGORIES)}]]"])
    for number in range(1, CATEGORIES + 1):
        yield f"Category:Subject{number}", dice.text(10)


def dump(dice: Dice) -> str:
    """The pages, in the form that MediaWiki exports."""
    add = ElementTree.SubElement
    root = ElementTree.Element("mediawiki", version="0.11", xmlns="http://www.mediawiki.org/xml/export-0.11/")
    for title, text in pages(dice):
        page = add(root, "page")
        add(page, "title").text = title
        revision = add(page, "revision")
        add(revision, "timestamp").text = "2024-01-01T12:00:00Z"
        add(add(revision, "contributor"), "username").text = f"Editor{dice.randrange(EDITORS)}"
        add(revision, "text").text = text
    return ElementTree.tostring(root, encoding="unicode")


class Editor(Visitor):
    def __init__(self, port: int) -> None:
        super().__init__(port)
        token = self._api(action="query", meta="tokens", type="login")
        find(r'"(Success)"', self._api(action="login", lgname="Admin", lgpassword=LONG_PASSWORD,
                                       lgtoken=json.loads(token)["query"]["tokens"]["logintoken"]))
        self._token = json.loads(self._api(action="query", meta="tokens"))["query"]["tokens"]["csrftoken"]
        self._edited_at = 0

    def _api(self, **form: str) -> str:
        return self.post("/api.php", {"format": "json", **form})

    def wait_for_new_second(self) -> None:
        """MediaWiki orders changes by their second alone, so a tie would come out either way."""
        time.sleep(max(0, self._edited_at + 1 - time.time()))

    def append(self, title: str, text: str) -> str:
        reply = self._api(action="edit", title=title, appendtext=f"\n\n{text}", token=self._token)
        self._edited_at = int(time.time())
        find(r'"(Success)"', reply)
        return reply


class Load(Application):
    TITLE = "MediaWiki"
    REQUESTS = 150
    UNSTEADY = [
        r"(?s)<script>.*?</script>|<!--.*?-->",  # These report how long the page took.
        r"\b[0-9a-f]{32,40}\b",  # Tokens.
        r"\d\d(:|%3A)\d\d(:\d\d)?|\b\d{14}\b",  # Times.
        r"(?s)<ul class=.mw-search-results.>.*?</ul>",  # Ties in relevance fall either way. The total is compared.
    ]

    def _variables(self, database: Endpoint) -> dict[str, str]:
        return {**php_variables(database), "MW_CONFIG_FILE": str(self.folder / "LocalSettings.php")}

    def seed(self, server: Server) -> None:
        def script(name: str, *arguments: str, stdin: str = "") -> None:
            run([*PHP, INSTALLED / "maintenance" / f"{name}.php", *arguments], stdin, self._variables(server))

        script("install", f"--confpath={self.folder}", f"--server={ORIGIN}", "--scriptpath=", "--skins=Vector",
               f"--dbserver=127.0.0.1:{server.port}", "--dbname=shop", "--dbuser=app", f"--dbpass={PASSWORD}",
               f"--pass={LONG_PASSWORD}", "Bench", "Admin")
        with (self.folder / "LocalSettings.php").open("a") as settings:
            settings.write(OVERRIDES)
        for number in range(EDITORS):
            script("createAndPromote", f"Editor{number}", LONG_PASSWORD)
        script("importDump", stdin=dump(Dice()))
        script("runJobs")

    @contextmanager
    def serve(self, database: Endpoint, dice: Dice) -> Iterator[Sequence[Request]]:
        def article() -> str:
            return f"Article{dice.popular(ARTICLES)}"

        def view(title: str, visitor: Visitor | None = None) -> str:
            return (visitor or Visitor(port)).get(f"/index.php?title={title}")

        with php_server(INSTALLED, self.folder, self._variables(database)) as port:
            editor = Editor(port)
            yield [
                Request(65, lambda: view(article())),
                Request(8, lambda: view("Main_Page")),
                Request(6, lambda: view(f"Special:Search&search={dice.search_term()}&fulltext=1")),
                Request(5, lambda: view(f"Category:Subject{dice.popular(CATEGORIES)}")),
                Request(3, lambda: view(f"{article()}&action=history")),
                Request(7, lambda: view(article(), editor)),
                Request(3, lambda: view(dice.choice(["Special:Watchlist", "Special:RecentChanges"]), editor)),
                Request(2, lambda: editor.append(article(), dice.text(20)), editor.wait_for_new_second),
                Request(1, lambda: editor.append(f"Talk:{article()}", dice.text(20)), editor.wait_for_new_second),
            ]
