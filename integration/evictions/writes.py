"""Random writes, in the spellings that applications use."""

import json

from .draw import COLUMNS, TABLES, Draw, Statement

INTO = f"({', '.join(COLUMNS)})"


def row(draw: Draw) -> str:
    return f"({', '.join(draw.stored(column) for column in COLUMNS)})"


def assignments(draw: Draw, label: str = "") -> str:
    columns = draw.random.sample(["x", "y"] if draw.chance(0.55) else COLUMNS, draw.pick([1, 1, 2]))
    return ", ".join(f"{column} = {label}{column} % 4 + 1" if column in "xy" and draw.chance(0.5)
                     else f"{column} = {draw.stored(column)}" for column in columns)


def filtered(draw: Draw) -> str:
    return f"id = {draw.value('id')}" if draw.chance(0.5) else draw.condition()


def insert(draw: Draw, table: str) -> str:
    match draw.random.randrange(8):
        case 0 if draw.postgres:
            sent = json.dumps({column: draw.raw(column) for column in COLUMNS}, ensure_ascii=False)
            return (f"INSERT INTO {table} {INTO} SELECT id, k, u, t, x, y FROM json_to_record('{sent}')"
                    " AS sent (id int, k int, u int, t text, x int, y int)")
        case 0:
            return f"INSERT INTO {table} SET " + ", ".join(f"{column} = {draw.stored(column)}" for column in COLUMNS)
        case 1:
            return (f"INSERT INTO {table} {INTO} SELECT id, k, NULL, t, y, x FROM {draw.pick(TABLES)}"
                    f" WHERE {filtered(draw)}")
        case 2 | 3 if draw.postgres:
            return (f"INSERT INTO {table} {INTO} VALUES {row(draw)} ON CONFLICT ({'id, k' if table == 'c' else 'id'})"
                    f" DO UPDATE SET {assignments(draw, table + '.')}")
        case 2:
            return f"INSERT INTO {table} {INTO} VALUES {row(draw)} ON DUPLICATE KEY UPDATE {assignments(draw)}"
        case 3:
            return f"REPLACE INTO {table} {INTO} VALUES {row(draw)}"
    rows = f"INTO {table} {INTO} VALUES {row(draw)}, {row(draw)}"
    return f"INSERT {rows} ON CONFLICT DO NOTHING" if draw.postgres else f"INSERT IGNORE {rows}"


def update(draw: Draw, table: str) -> str:
    match draw.random.randrange(16):
        case 0:
            return f"UPDATE v_{draw.pick(['plain', 'swapped'])} SET {assignments(draw)} WHERE {filtered(draw)}"
        case 1 if draw.postgres:
            return (f"UPDATE {table} p SET {assignments(draw, 'q.')} FROM a q WHERE q.id = p.k"
                    f" AND {draw.condition(draw.pick(['p.', 'q.']))}")
        case 1:
            return (f"UPDATE {table} p JOIN a q ON q.id = p.k SET p.x = q.y"
                    f" WHERE {draw.condition(draw.pick(['p.', 'q.']))}")
    return f"UPDATE {table} SET {assignments(draw)} WHERE {filtered(draw)}"


def plain(draw: Draw) -> str:
    table, share = draw.pick(TABLES), draw.random.random()
    if share < 0.1:
        return f"DELETE FROM {table} WHERE {filtered(draw)}"
    return insert(draw, table) if share < 0.4 else update(draw, table)


def draw_write(draw: Draw) -> list[Statement]:
    """Statements that commit together. One with several commands cannot be prepared."""
    match draw.random.randrange(12):
        case 0:
            return [("BEGIN", ()), draw.statement(plain(draw)), draw.statement(plain(draw)), ("COMMIT", ())]
        case 1:
            return [draw.statement(f"{plain(draw)}; {plain(draw)}")]
        case 2 if draw.postgres:
            return [draw.statement(f"WITH done AS ({plain(draw)} RETURNING 1) SELECT 1 WHERE false")]
    return [draw.statement(plain(draw))]


def draw_rows(draw: Draw) -> list[Statement]:
    return [draw.statement(insert(draw, table)) for table in TABLES for _ in range(14)]
