"""Random statements from templates, in which `{name}` stands for one of that rule's templates or for a word below.

    {T} {P} {L}         the table in hand, its parent, and a later table, which triggers may write
    {key} {Pkey} {Lkey} a key of each, in any spelling; with a `!` after the name, always a literal
    {type} {Ptype}      the type of the key, and of the parent's
    {all}               every table
    {n} {tag}           a value for those columns; these too take a `!`
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from harness.client import Parameter, Typed, literal

Rules = Mapping[str, Sequence[str]]

PLACE = re.compile(r"\{(\w+)(!?)\}")
TAGS = ["red", "green", "blue", "Red", "red ", "grün", ""]


class Statement(NamedTuple):
    sql: str
    parameters: tuple[Parameter, ...] = ()


@dataclass(frozen=True)
class KeyType:
    """Each spelling is a format of the key's number `i` and letter `c`. The first is the usual one."""

    sql: str
    spellings: Sequence[str]
    expressions: Sequence[str] = ()  # Spelt in SQL, so never a parameter.
    numeric: bool = False
    generator: str = ""
    typed: Sequence[Callable[[str], Typed]] = ()  # Each binds the usual spelling with a type.


@dataclass
class Table:
    name: str
    key: KeyType
    parent: "Table" = field(init=False, repr=False)
    later: "Table" = field(init=False, repr=False)


@dataclass(frozen=True)
class Dialect:
    key_types: Sequence[KeyType]
    keywords: Sequence[str]  # That a table may be named without quotes.
    rules: Rules
    reset: Sequence[str]  # Leaves nothing of the round before.
    setup: Sequence[str]  # For each table.
    lost_spare: Sequence[str]  # The errors of {use_spare} after {drop_spare}.
    readers_lock: bool    # Whether a SERIALIZABLE read blocks writers.


def merged(*sets: Rules) -> Rules:
    names = {name: None for rules in sets for name in rules}
    return {name: [template for rules in sets for template in rules.get(name, ())] for name in names}


class Writer:
    """Draws a set of tables, and then statements about them."""

    TABLES = 6
    KEYS = 6

    def __init__(self, dialect: Dialect, random: Random) -> None:
        self._rules = dialect.rules
        self._random = random
        names = [f"t{n}" if random.random() < 0.5 else word
                 for n, word in enumerate(random.sample(dialect.keywords, self.TABLES))]
        self.tables = [Table(name, random.choice(dialect.key_types)) for name in names]
        # Cascades and triggers lead only to later tables, so that none of them loops.
        for n, table in enumerate(self.tables):
            table.parent = random.choice(self.tables[:n] or [table])
            table.later = random.choice(self.tables[n + 1:] or [table])

    def write(self, template: str, table: Table | None = None) -> Statement:
        parameters: list[Parameter] = []
        sql = self._expand(template, table or self._random.choice(self.tables), parameters)
        return Statement(sql, tuple(parameters))

    def key(self, table: Table, number: int) -> Parameter:
        return number if table.key.numeric else self._spell(table.key.spellings[0], number)

    @staticmethod
    def _spell(spelling: str, number: int) -> str:
        letter = "abcdefghij"[number - 1]
        return spelling.format(i=number, c=letter, C=letter.upper())

    def _expand(self, template: str, table: Table, parameters: list[Parameter]) -> str:
        def replace(place: re.Match[str]) -> str:
            name, inline = place.groups()
            if name in self._rules:
                return self._expand(self._random.choice(self._rules[name]), table, parameters)
            value, is_sql = self._word(name, table)
            if is_sql:
                return str(value)
            if inline or self._random.random() < 0.15:
                return literal(value)
            parameters.append(value)
            return "?"

        return PLACE.sub(replace, template)

    def _word(self, name: str, table: Table) -> tuple[Parameter, bool]:
        """A value, and whether it is SQL already."""
        if name == "n":
            return self._random.randrange(5), False
        if name == "tag":
            return self._random.choice(TAGS), False
        if name == "all":
            return ", ".join(each.name for each in self.tables), True
        if name == "generator":
            return table.key.generator, True
        subject = {"P": table.parent, "L": table.later}.get(name[0], table)
        if name in ("T", "P", "L"):
            return subject.name, True
        if name in ("type", "Ptype"):
            return subject.key.sql, True
        if name in ("key", "Pkey", "Lkey"):
            return self._any_key(subject)
        raise KeyError(f"the grammar has no rule {name!r}")

    def _any_key(self, table: Table) -> tuple[Parameter, bool]:
        number, chance = self._random.randint(1, self.KEYS), self._random.random()
        if chance < 0.15 and table.key.typed:
            return self._random.choice(table.key.typed)(self._spell(table.key.spellings[0], number)), False
        if chance < 0.7:
            return self.key(table, number), False
        if chance < 0.85 and table.key.expressions:
            return self._spell(self._random.choice(table.key.expressions), number), True
        return self._spell(self._random.choice(table.key.spellings), number), False
