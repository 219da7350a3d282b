"""Random values and conditions. Their ranges are small, so that reads and writes often meet."""

import random
from collections.abc import Sequence
from typing import TypeVar

from harness.client import Parameter

T = TypeVar("T")
Statement = tuple[str, tuple[Parameter, ...]]

TABLES = ["a", "b", "c"]
COLUMNS = ["id", "k", "u", "t", "x", "y"]
RANGES = {"id": 9, "k": 5, "u": 14, "x": 4, "y": 4}
# Under some collation, each of these equals another.
TEXTS = ["e", "E", "e ", "é", "s", "S", "ss", "ß", "z"]


class Draw:
    """Writes a value as ?, and keeps it for `statement`. So the parts of a statement must be drawn in their order."""

    def __init__(self, engine: str, seed: str) -> None:
        self.postgres = engine == "postgres"
        self.random = random.Random(seed)
        self._values: list[Parameter] = []

    def pick(self, choices: Sequence[T]) -> T:
        return self.random.choice(choices)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def statement(self, sql: str) -> Statement:
        values, self._values = tuple(self._values), []
        return sql, values

    def raw(self, column: str) -> int | str:
        return self.pick(TEXTS) if column == "t" else self.random.randint(1, RANGES[column])

    def literal(self, column: str) -> str:
        return repr(self.raw(column))

    def value(self, column: str) -> str:
        self._values.append(self.raw(column))
        return "?"

    def stored(self, column: str) -> str:
        if column in ("u", "t") and self.chance(0.1):
            return "NULL"
        return f"{self.literal(column)} + 0" if column != "t" and self.chance(0.15) else self.value(column)

    def equality(self, label: str, columns: Sequence[str] = ("id", "id", "k", "k", "u", "t", "x")) -> str:
        column = self.pick(columns)
        name = label + column
        match self.random.randrange(12):
            case 0 | 1:
                return f"{name} IN ({self.value(column)}, {self.value(column)})"
            case 2:
                other = self.pick([column, column, "k"])
                return f"({name} = {self.value(column)} OR {label}{other} = {self.value(other)})"
            case 3 if self.postgres and column != "t":
                return f"{name} = ANY ('{{{self.raw(column)},{self.raw(column)}}}')"
            case 4:
                return f"({label}id, {label}k) IN (({self.literal('id')}, {self.literal('k')}), (1, 1))"
            case 5:
                return f"{label}id = {self.value('id')} AND {label}k = {self.value('k')}"
        return f"{name} = {self.value(column)}"

    def condition(self, label: str = "") -> str:
        column = self.pick(["k", "u", "x", "y"])
        match self.random.randrange(14):
            case 0:
                return f"{label}{column} > {self.value(column)}"
            case 1:
                return f"NOT ({self.equality(label)})"
            case 2:
                return f"({self.equality(label)} OR {label}{column} IS NULL)"
            case 3 | 4:
                return f"{self.equality(label)} AND {label}{column} <> {self.value(column)}"
        return self.equality(label)
