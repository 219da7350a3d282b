"""Random reads with one right answer each: one that has ORDER BY orders all its rows."""

from collections.abc import Callable

from .draw import COLUMNS, TABLES, Draw, Statement
from .schemas import VIEWS

NUMBERS = ["id", "k", "u", "x", "y", "g"]


def source(draw: Draw) -> str:
    table = draw.pick(TABLES)
    match draw.random.randrange(14):
        case 0 | 1:
            return "v_" + draw.pick(list(VIEWS))
        case 2:
            return f"(SELECT * FROM {table} WHERE {draw.condition()})"
        case 3:
            return f"(SELECT * FROM {table} ORDER BY {draw.pick(NUMBERS)}, id, k LIMIT 3)"
        case 4:
            return f"(SELECT k AS id, id AS k, u, t, x + y AS x, y, g FROM {table})"
    return table


def outputs(draw: Draw, *labels: str) -> str:
    if draw.chance(0.25):
        return ", ".join(f"{label}*" for label in labels)
    names = [label + column for label in labels for column in [*COLUMNS, "g"]
             if draw.chance(0.7 if column in ("id", "k") else 0.3)]
    computed = [f"coalesce({draw.pick(labels)}x, 0) + {draw.pick(labels)}y AS total"]
    return ", ".join(names + computed if not names or draw.chance(0.15) else names)


def ending(draw: Draw, *labels: str) -> str:
    if draw.chance(0.5):
        return ""
    keys = ", ".join(f"{label}id, {label}k" for label in labels)
    limit = draw.pick(["", " LIMIT 2", " LIMIT 2 OFFSET 1"])
    return f" ORDER BY {draw.pick(labels)}{draw.pick(NUMBERS)} DESC, {keys}{limit}"


def where(draw: Draw, *labels: str) -> str:
    return f" WHERE {draw.condition(draw.pick(labels))}" if draw.chance(0.85) else ""


def single(draw: Draw) -> str:
    return f"SELECT {outputs(draw, 'p.')} FROM {source(draw)} p{where(draw, 'p.')}{ending(draw, 'p.')}"


def join(draw: Draw, left: str, right: str) -> str:
    kind = draw.pick(["JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", *(["FULL JOIN"] * draw.postgres)])
    mine, theirs = draw.pick([("id", "k"), ("id", "k"), ("id", "id"), ("k", "id"), ("u", "id"), ("id", "u"),
                              ("t", "t")])
    text = f" {kind} {source(draw)} {right} ON {right}.{mine} = {left}.{theirs}"
    return text + (f" AND {draw.condition(draw.pick([left, right]) + '.')}" if draw.chance(0.3) else "")


def joined(draw: Draw) -> str:
    labels = ["p.", "q.", *(["r."] * draw.chance(0.3))]
    text = f"SELECT {outputs(draw, *labels)} FROM {source(draw)} p{join(draw, 'p', 'q')}"
    if "r." in labels:
        text += join(draw, draw.pick("pq"), "r")
    return text + where(draw, "p.", *labels) + ending(draw, *labels)


def merged(draw: Draw) -> str:
    kind = draw.pick(["JOIN", "LEFT JOIN", "RIGHT JOIN", *(["FULL JOIN"] * draw.postgres)])
    if draw.chance(0.3):
        return f"SELECT id, x FROM {source(draw)} p NATURAL {kind} (SELECT id, y FROM b) q WHERE id = 2"
    return (f"SELECT {draw.pick(['*', 'id, p.x, q.y'])} FROM {source(draw)} p {kind} {source(draw)} q USING (id)"
            f" WHERE {draw.pick(['id', 'p.id', 'q.id'])} = {draw.value('id')}")


def crossed(draw: Draw) -> str:
    return (f"SELECT {outputs(draw, 'p.', 'q.')} FROM {source(draw)} p, {source(draw)} q"
            f" WHERE {draw.condition('p.')} AND {draw.pick(['q.id = p.k', 'q.k = p.id', 'q.x < p.y'])}")


def aggregate(draw: Draw) -> str:
    column = draw.pick(NUMBERS)
    match draw.random.randrange(5):
        case 0:
            return f"SELECT DISTINCT p.{column}, p.k FROM {source(draw)} p{where(draw, 'p.')}"
        case 1:
            return (f"SELECT * FROM (SELECT k, sum({column}) AS n FROM {source(draw)} p GROUP BY k"
                    f" HAVING max(y) > 1) s WHERE k = {draw.value('k')}")
        case 2:
            return (f"SELECT p.id, p.x, sum(p.{column}) OVER (PARTITION BY p.k ORDER BY p.y) FROM {source(draw)} p"
                    f"{where(draw, 'p.')}")
        case 3:
            return f"SELECT count(*), sum(q.{column}) FROM {source(draw)} p{join(draw, 'p', 'q')}{where(draw, 'p.')}"
    return f"SELECT {draw.pick(['count(*)', f'max({column})'])} FROM {source(draw)} p{where(draw, 'p.')}"


def nested(draw: Draw) -> str:
    link = draw.pick(["q.k = p.id", "q.id = p.k", "q.x = p.x", "p.id = 2"])
    match draw.random.randrange(5):
        case 0:
            return (f"SELECT {outputs(draw, 'p.')} FROM {source(draw)} p WHERE {draw.condition('p.')} AND"
                    f" {draw.pick(['', 'NOT '])}EXISTS (SELECT * FROM {source(draw)} q WHERE {link} AND y > 1)")
        case 1:
            return (f"SELECT p.id, (SELECT sum(x) FROM {source(draw)} q WHERE {link}) FROM {source(draw)} p"
                    f"{where(draw, 'p.')}")
        case 2:
            return (f"SELECT {outputs(draw, 'p.')} FROM {source(draw)} p WHERE p.k {draw.pick(['IN', 'NOT IN'])}"
                    f" (SELECT u FROM {source(draw)} q{where(draw, '')})")
        case 3 if draw.postgres:
            return (f"SELECT p.id, to_json(s)::text FROM {source(draw)} p LEFT JOIN LATERAL (SELECT q.x, p.y FROM"
                    f" {source(draw)} q WHERE {link} ORDER BY q.id, q.k LIMIT 1) s ON true{where(draw, 'p.')}")
    return f"SELECT p.id, total(p.k) FROM {source(draw)} p{where(draw, 'p.')}"


def combined(draw: Draw) -> str:
    operation = draw.pick(["UNION", "UNION ALL", "INTERSECT", "EXCEPT"])
    match draw.random.randrange(4):
        case 0:
            return (f"WITH w AS (SELECT * FROM {source(draw)} s) SELECT {outputs(draw, 'p.', 'q.')} FROM w p"
                    f" LEFT JOIN w q ON q.id = p.k{where(draw, 'p.', 'q.')}")
        case 1:
            return (f"WITH RECURSIVE w (n) AS (SELECT k FROM a WHERE id = {draw.value('id')} UNION"
                    f" SELECT k FROM a, w WHERE id = n) SELECT n FROM w WHERE n > 1")
        case 2:
            return (f"SELECT id, x FROM {source(draw)} p{where(draw, '')} {operation}"
                    f" SELECT k, y FROM {source(draw)} q{where(draw, '')}")
    return (f"SELECT x FROM (SELECT id, x FROM {source(draw)} p {operation} SELECT k, y FROM {source(draw)} q"
            f"{draw.pick(['', ' ORDER BY 2, 1 LIMIT 4'])}) s WHERE id = {draw.value('id')}")


def by_position(draw: Draw) -> str:
    return (f"SELECT x AS y, id, k FROM {source(draw)} p{where(draw, '')}"
            f" ORDER BY {draw.pick(['1, 2, 3', 'y, id, k'])} LIMIT 2")


KINDS: list[Callable[[Draw], str]] = [*[single] * 5, *[joined] * 6, merged, crossed, *[aggregate] * 2, *[nested] * 2,
                                      *[combined] * 2, by_position]


def draw_reads(draw: Draw, count: int) -> list[Statement]:
    """The first few make it pay for a write to ask for its row's old values, and for a join to count its rows."""
    totals = f"SELECT sum(x + y) FROM {draw.pick('ab')} WHERE k = ?"
    reads: list[Statement] = [(totals, (k,)) for k in range(1, 6)]
    partners = f"SELECT p.x, q.y FROM c p JOIN {draw.pick('ab')} q ON q.id = p.{draw.pick(['id', 'u'])} WHERE p.k = ?"
    reads += [(partners, (k,)) for k in range(1, 4)]
    return reads + [draw.statement(draw.pick(KINDS)(draw)) for _ in range(count - len(reads))]
