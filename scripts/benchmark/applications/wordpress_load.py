"""A WordPress blog without an object cache. Most visitors are anonymous, and 4 requests in 100 write."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

from harness import PASSWORD, Endpoint, Server, run

from .application import Application, Request
from .dice import Dice
from .web import ORIGIN, PHP, Visitor, php_server, php_variables

POSTS, PAGES, WRITERS, TOPICS, TAGS = 300, 8, 20, 10, 40
FIRST_ID = 100  # Past those that the installer uses.
SCREENS = ["index", "edit", "edit-comments", "users"]


def entry(dice: Dice, kind: str, number: int) -> dict[str, object]:
    comments = dice.randint(0, 6) if kind == "post" else 0
    return {
        "post_type": kind, "post_name": f"{kind}-{number}", "post_status": "publish",
        "import_id": FIRST_ID + number + (POSTS if kind == "page" else 0),
        "post_date": f"{date(2024, 1, 1) - timedelta(days=number)} 12:00:00",
        "post_title": dice.text(5), "post_content": f"<p>{dice.text(400)}</p>", "meta_input": {"teaser": dice.text(6)},
        "writer": f"writer{dice.randint(1, WRITERS)}", "topic": f"topic-{dice.randint(1, TOPICS)}",
        "tags_input": [f"label-{dice.randint(1, TAGS)}" for _ in range(2)],
        "comments": [{"comment_author": dice.text(1), "comment_content": dice.text(30)} for _ in range(comments)],
    }


class Load(Application):
    TITLE = "WordPress"
    REQUESTS = 120
    UNSTEADY = [
        r"\d\d?:\d\d(:\d\d| [ap]m)|\b\d{10}\b",  # Times.
        r"\b[0-9a-f]{10}\b",  # Nonces.
        r"//\d\.gravatar|mailto:[^<]+",  # WordPress picks the avatars' host, and disguises addresses, at random.
        r"\b(modal|wp-(container|elements|duotone|block-search__input))-[\w-]+",  # Made-up ids of elements.
    ]

    def seed(self, server: Server) -> None:
        # Debian's links to other packages are relative, so their targets are copied.
        run(["cp", "--recursive", "--dereference", "/usr/share/wordpress", self.folder])
        shutil.copy(Path(__file__).with_name("wordpress_config.php"), self.folder / "wordpress" / "wp-config.php")
        dice = Dice()
        entries = [entry(dice, kind, 1 + number) for kind, total in (("post", POSTS), ("page", PAGES))
                   for number in range(total)]
        script = [*PHP, str(Path(__file__).with_name("wordpress_seed.php")), str(self.folder / "wordpress")]
        run([*script, "install"], env=php_variables(server))
        run([*script, "fill"], json.dumps(entries), php_variables(server))

    @contextmanager
    def serve(self, database: Endpoint, dice: Dice) -> Iterator[Sequence[Request]]:
        def visit(path: str) -> str:
            return Visitor(port).get(path)

        def comment() -> str:
            return Visitor(port).post("/wp-comments-post.php", {
                "comment_post_ID": FIRST_ID + dice.popular(POSTS), "comment": dice.text(20), "author": dice.text(1),
                "email": "reader@site.test"})

        def edit() -> str:
            return admin.post(f"/wp-json/wp/v2/posts/{FIRST_ID + dice.popular(POSTS)}",
                              {"_wpnonce": nonce, "title": dice.text(5), "content": dice.text(400)})

        with php_server(self.folder / "wordpress", self.folder, php_variables(database)) as port:
            admin = Visitor(port)
            admin.post("/wp-login.php", {"log": "admin", "pwd": PASSWORD, "redirect_to": f"{ORIGIN}/wp-admin/"})
            nonce = admin.get("/wp-admin/admin-ajax.php?action=rest-nonce")
            yield [
                Request(52, lambda: visit(f"/post-{dice.popular(POSTS)}/")),
                Request(14, lambda: visit("/")),
                Request(7, lambda: admin.get(f"/wp-admin/{dice.choice(SCREENS)}.php")),
                Request(6, lambda: visit(f"/?s={dice.search_term()}")),
                Request(4, lambda: visit(f"/page-{dice.popular(PAGES)}/")),
                Request(4, lambda: visit(f"/category/topic-{dice.popular(TOPICS)}/")),
                Request(3, lambda: visit(f"/tag/label-{dice.popular(TAGS)}/")),
                Request(3, lambda: visit(f"/page/{dice.popular(10) + 1}/")),
                Request(3, lambda: visit("/feed/")),
                Request(3, comment),
                Request(1, edit),
            ]
