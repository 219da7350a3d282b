"""A command that reached the database, and as much of SQL as it takes to count such commands."""

import re
from dataclasses import dataclass
from functools import cache

# PostgreSQL, unlike MySQL, has no escapes in a plain string.
STRINGS = {"mysql": r"'(?:[^'\\]|\\.|'')*+'", "postgres": r"\bE'(?:[^'\\]|\\.|'')*+'|'(?:[^']|'')*+'|\$\$.*?\$\$"}
TOKENS = {engine: re.compile(rf"""(/\*.*?\*/)|({string}|\$?\b\d+\b)|"[^"]*"|`[^`]*`|\w+|\S""", re.DOTALL)
          for engine, string in STRINGS.items()}


@dataclass(frozen=True)
class Command:
    """A statement, or another message that asks the server for work, such as a ping."""

    text: str  # Without comments.
    shape: str  # Without values too.
    parameters: tuple[bytes | None, ...] = ()

    @property
    def reads_table(self) -> bool:
        return reads_table(self.shape)

    @property
    def locks(self) -> bool:
        return bool(re.search(r" (FOR (NO KEY |KEY )?(UPDATE|SHARE)|LOCK IN SHARE MODE)\b", self.shape.upper()))


@cache
def reads_table(shape: str) -> bool:
    words = shape.upper().lstrip("( ")
    writes = re.search(r"[()] (INSERT|UPDATE|DELETE) ", words)
    return words.startswith(("SELECT ", "WITH ")) and not writes and bool(re.search(r" FROM (?!DUAL\b)", words))


def message(name: str) -> Command:
    return Command(name, name)


@cache
def statements(engine: str, sql: bytes) -> list[Command]:
    """Each statement of a query. An empty query is a command too."""
    found: list[list[re.Match[str]]] = [[]]
    for token in TOKENS[engine].finditer(sql.decode("latin-1")):
        if token[0] == ";":
            found.append([])
        elif not token[1]:
            found[-1].append(token)
    return [Command(" ".join(token[0] for token in tokens), shape_of(tokens))
            for tokens in found if tokens] or [message("(empty query)")]


def shape_of(tokens: list[re.Match[str]]) -> str:
    return re.sub(r"\?( , \?)+", "?", " ".join("?" if token[2] else token[0] for token in tokens))
