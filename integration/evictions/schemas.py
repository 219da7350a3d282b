"""Three tables with the same columns, and what may stand around them. The key of `c` is (id, k), and the others' is id.

So (id, k) tells the rows of any table or view apart.
"""

from .draw import TABLES, Draw

MYSQL_TEXTS = ["varchar(4) COLLATE utf8mb4_general_ci", "varchar(4) COLLATE utf8mb4_unicode_ci",
               "char(4) COLLATE utf8mb4_general_ci", "varchar(4) COLLATE utf8mb4_bin", "varbinary(4)",
               "varchar(4) CHARACTER SET latin1", "varchar(4) COLLATE utf8mb4_czech_ci", "binary(1)"]
POSTGRES_TEXTS = ["text", "varchar(4)", "char(4)", 'text COLLATE "C"', "text COLLATE folded"]
# A server built without ICU has no collation that ignores case.
FOLDED = """DO $$ BEGIN CREATE COLLATION folded (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
    EXCEPTION WHEN feature_not_supported THEN CREATE COLLATION folded FROM "C"; END $$"""
VIEWS = {
    "plain": "SELECT id, k, u, t, x, y, g FROM b",
    "swapped": "SELECT id, k, u, t, y AS x, x AS y, g FROM a WHERE k IN (1, 2, 3)",
    "joined": "SELECT b.id, b.k, a.u, a.t, a.x, b.y, b.g FROM b LEFT JOIN a ON a.id = b.k",
    "first": "SELECT id, k, u, t, x, y, g FROM c ORDER BY x, id, k LIMIT 4",
    "ranked": "SELECT id, k, u, t, x, rank() OVER (ORDER BY a.y) AS y, g FROM a",
}
ACTIONS = ["ON DELETE CASCADE ON UPDATE CASCADE", "ON DELETE CASCADE", "ON DELETE SET NULL ON UPDATE SET NULL"]


def table(draw: Draw, name: str, text: str) -> list[str]:
    key = "id, k" if name == "c" else "id"
    generated = draw.pick(["", "GENERATED ALWAYS AS (x + 1) STORED", "GENERATED ALWAYS AS (y + 1) STORED"])
    columns = f"id int, k int NOT NULL, u int, t {text}, x int, y int, g int {generated}, PRIMARY KEY ({key})"
    if draw.postgres and name == "c" and draw.chance(0.4):
        made = [f"CREATE TABLE c ({columns}) PARTITION BY RANGE (k)",
                "CREATE TABLE c1 PARTITION OF c FOR VALUES FROM (0) TO (3)", "CREATE TABLE c2 PARTITION OF c DEFAULT"]
    else:
        made = [f"CREATE TABLE {name} ({columns})"]
    unique = ["u", *(["t"] if draw.chance(0.2) else [])] if name != "c" and draw.chance(0.6) else []
    return made + [f"CREATE {'UNIQUE ' * (column in unique)}INDEX {name}_{column} ON {name} ({column})"
                   for column in ("k", "u", "t", "x") if column in unique or draw.chance(0.3 if column == "x" else 0.8)]


def trigger(draw: Draw, name: str, event: str, body: str, each: str = "ROW") -> list[str]:
    if not draw.postgres:
        return [f"CREATE TRIGGER {name} {event} FOR EACH ROW {'SET ' * body.startswith('NEW')}{body}"]
    return [f"CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {body}; RETURN NEW; END $$",
            f"CREATE TRIGGER {name} {event} FOR EACH {each} EXECUTE FUNCTION {name}()"]


def policy(name: str, condition: str) -> list[str]:
    return [f"ALTER TABLE {name} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
            f"CREATE POLICY seen ON {name} USING ({condition}) WITH CHECK (true)"]


def draw_schema(draw: Draw) -> list[str]:
    texts = POSTGRES_TEXTS if draw.postgres else MYSQL_TEXTS
    text = draw.pick(texts)
    statements = [FOLDED] if draw.postgres else []
    for name in TABLES:
        statements += table(draw, name, text if draw.chance(0.8) else draw.pick(texts))
    extras = [
        [f"ALTER TABLE b ADD FOREIGN KEY (k) REFERENCES a (id) {draw.pick(ACTIONS[:2])}"],
        [f"ALTER TABLE c ADD FOREIGN KEY (u) REFERENCES b (id) {draw.pick(ACTIONS)}"],
        trigger(draw, "sets", f"BEFORE UPDATE ON {draw.pick(TABLES)}", f"NEW.{draw.pick('kuy')} := NEW.x"),
        trigger(draw, "moves", f"BEFORE INSERT ON {draw.pick(TABLES)}", "NEW.k := NEW.y"),
        trigger(draw, "counts", "AFTER DELETE ON c", "UPDATE a SET y = y % 4 + 1 WHERE id = OLD.k"),
    ]
    if draw.postgres:
        extras += [trigger(draw, "always", "AFTER UPDATE ON b", "UPDATE c SET y = y % 4 + 1", "STATEMENT"),
                   policy("b", "y <> 2 OR EXISTS (SELECT FROM a WHERE a.id = b.k AND a.x > 1)"), policy("c", "x <> 3"),
                   [f"ALTER TABLE {name} REPLICA IDENTITY FULL" for name in TABLES]]
    statements += [each for extra in extras if draw.chance(0.25) for each in extra]
    body = "(SELECT sum(y) FROM b WHERE k = n)"
    return [*statements, *(f"CREATE VIEW v_{name} AS {query}" for name, query in VIEWS.items()),
            f"CREATE FUNCTION total(n int) RETURNS bigint STABLE LANGUAGE sql AS $$ SELECT {body} $$" if draw.postgres
            else f"CREATE FUNCTION total(n int) RETURNS bigint READS SQL DATA RETURN {body}"]
