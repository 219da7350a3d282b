"""The templates that both engines take. Repeating one makes it likelier.

No answer may depend on the order in which a server visits rows, so no statement gives one key to several rows.
"""

from .grammar import Rules

COLUMNS = "id, ref, tag, n"

RULES: Rules = {
    "t": ["{T}"] * 8 + ["{home}.{T}", "{quoted}"],
    "source": ["{t}"] * 6 + ["v_{T}", "v_{T}", "w_{T}", "depot.{T}"],
    "target": ["{t}"] * 10 + ["v_{T}", "depot.{T}"],
    "columns": ["*", "n", "id, n", "tag, n", COLUMNS, "id, at", "count(*)", "sum(n), count(ref)",
                "id, n / 3.0 AS third", "upper(tag) AS loud, coalesce(n, -1) AS n"],
    "pin": ["id = {key}"] * 6 + [
        "{key} = id", "id IN ({key}, {key})", "(id = {key})", "id = {key} AND n > {n}", "n >= {n} AND id = {key}",
        "ref = {Pkey}", "ref = {Pkey}", "tag = {tag}", "tag IN ({tag}, {tag})", "n = {n}",
        "ref = {Pkey} AND tag = {tag}", "id = {key} AND ref = {Pkey}",
    ],
    "where": ["{pin}"] * 8 + [
        "{pin} OR {pin}", "NOT id = {key}", "id <> {key} AND n = {n}", "ref IS NULL", "id > {key} AND n < {n}",
        "n BETWEEN 0 AND {n} AND id = {key}", "id NOT IN ({key}, {key}) AND tag = {tag}", "(id = {key}) IS FALSE",
        "CASE WHEN n > 1 AND id = {key} AND n < 4 THEN 0 ELSE 1 END = 1", "(id, n) = ({key}, {n})",
        "id = {key} AND EXISTS (SELECT 1 FROM {L} WHERE n = {n})", "id IN ({key}, NULL)",
    ],
    "read": ["SELECT {columns} FROM {source} WHERE {where}"] * 14 + [
        "SELECT {columns} FROM {source}",
        "SELECT id, n FROM {source} WHERE {where} ORDER BY id LIMIT 1",
        "SELECT id, n FROM {t} WHERE id IN ({key}, {key}) ORDER BY id LIMIT 1 OFFSET 1",
        "SELECT x.id, x.n FROM {t} AS x WHERE x.id = {key}",
        "SELECT {T}.id, {T}.n FROM {T} WHERE {T}.id = {key} LIMIT 21",
        "SELECT c.id, p.n FROM {t} c JOIN {P} p ON p.id = c.ref WHERE c.id = {key}",
        "SELECT c.id, p.n FROM {t} c LEFT JOIN {P} p ON p.id = c.ref AND p.id = {Pkey}",
        "SELECT a.id, b.n FROM {t} a, {t} b WHERE a.id = {key} AND b.n >= a.n",
        "SELECT n, (SELECT sum(n) FROM {t}) AS total FROM {t} WHERE id = {key}",
        "SELECT n FROM {t} WHERE id = {key} UNION ALL SELECT n FROM {L} WHERE id = {Lkey}",
        "SELECT n FROM {t} WHERE id = {key} UNION ALL SELECT n FROM {t} WHERE id = {key}",
        "WITH {L} AS (SELECT n FROM {home}.{T} WHERE {pin}) SELECT * FROM {L}",
        "SELECT n FROM (SELECT ref AS id, n FROM {t}) AS renamed WHERE id = {Pkey}",
        "SELECT n, count(*) FROM {source} GROUP BY n",
        "SELECT f_{T}() AS f",
        "SELECT id, f_{L}() AS f FROM {t} WHERE id = {key}",
        "SELECT * FROM j_{T}",
        "SELECT EXISTS (SELECT 1 FROM {t} WHERE {pin}) AS present",
    ],
    # It takes some milliseconds, in which a write can commit.
    "slow_read": ["SELECT id, n, (SELECT count(*) FROM {home}.ballast a, {home}.ballast b WHERE a.n + b.n > {n}) AS c "
                  "FROM {home}.{T}"],
    "anchor": ["SELECT count(*) > 0 FROM {home}.ballast"],
    "quick_write": ["UPDATE {home}.{T} SET n = (n + 1) % 5"],

    "ref": ["{Pkey}", "{Pkey}", "NULL"],
    "row": ["({key}, {ref}, {tag}, {n})"],
    "change": ["n = {n}", "n = {n}", "n = (n + 1) % 5", "tag = {tag}", "ref = {ref}", "tag = {tag}, n = {n}"],
    "write": ["UPDATE {target} SET {change} WHERE {where}"] * 8
    + [f"INSERT INTO {{target}} ({COLUMNS}) VALUES {{row}}"] * 5 + [
        f"INSERT INTO {{t}} ({COLUMNS}) VALUES {{row}}, {{row}}",
        "INSERT INTO {t} (n, tag, id) VALUES ({n}, {tag}, {key})",
        "INSERT INTO {t} VALUES ({key}, {ref}, {tag}, {n}, DEFAULT)",
        "INSERT INTO {t} (ref, tag, n) VALUES ({ref}, {tag}, {n})",
        f"INSERT INTO {{t}} ({COLUMNS}) SELECT {COLUMNS} FROM depot.{{T}} WHERE id = {{key}}",
        "UPDATE {target} SET id = {key} WHERE id = {key}",
        "UPDATE {t} SET n = f_{P}() % 5 WHERE id = {key}",
        "DELETE FROM {target} WHERE id = {key}",
        "DELETE FROM {target} WHERE id = {key}",
        "DELETE FROM {t} WHERE {pin}",
        "CALL p_{T}({n})",
        "SELECT bump_{T}() AS bumped",
        "SELECT n FROM {t} WHERE id = {key} FOR UPDATE",
    ],
    "several": ["UPDATE {t} SET n = {n!} WHERE id = {key!}; SELECT n FROM {t}",
                "SELECT n FROM {t}; DELETE FROM {t} WHERE id = {key!}",
                "UPDATE {t} SET n = {n!}; SELECT missing FROM {t}",
                "BEGIN; UPDATE {t} SET n = {n!} WHERE id = {key!}; {end}"],

    "end": ["COMMIT", "COMMIT", "COMMIT", "ROLLBACK"],
    "inside": ["SAVEPOINT a", "SAVEPOINT a", "SAVEPOINT b", "ROLLBACK TO SAVEPOINT a", "ROLLBACK TO SAVEPOINT a",
               "RELEASE SAVEPOINT a", "COMMIT AND CHAIN", "ROLLBACK AND CHAIN",
               "SET TRANSACTION ISOLATION LEVEL {level}"],
    "level": ["READ COMMITTED", "READ COMMITTED", "REPEATABLE READ", "READ UNCOMMITTED", "SERIALIZABLE"],

    "action": ["CASCADE", "CASCADE", "SET NULL"],
    "event": ["INSERT", "UPDATE", "UPDATE", "DELETE"],
    "indexed": ["ref", "tag", "n", "tag, n"],
    "view_body": [f"SELECT {COLUMNS}, at FROM {{home}}.{{T}}", f"SELECT {COLUMNS}, at FROM depot.{{T}}",
                  f"SELECT {COLUMNS}, at FROM {{home}}.{{T}} WHERE n <> {{n!}}"],
    "join_body": ["SELECT c.n, p.tag FROM {home}.{T} c JOIN {home}.{P} p ON p.id = c.ref",
                  "SELECT n, tag FROM {home}.{L} WHERE n < {home}.f_{T}()"],
    "total": ["SELECT coalesce(sum(n), 0) FROM {home}.{T}", "SELECT count(*) FROM {T}",
              "SELECT count(*) FROM depot.{T}", "SELECT count(*) FROM {home}.{P} WHERE n > {n!}"],
    "bump": ["UPDATE {home}.{L} SET n = (n + 1) % 5 WHERE id = {Lkey!}", "UPDATE {L} SET n = (n + 1) % 5",
             "UPDATE depot.{L} SET n = (n + 1) % 5"],
    "foreign_key": ["ALTER TABLE {home}.{T} ADD CONSTRAINT fk_{T} FOREIGN KEY (ref) REFERENCES {home}.{P} (id) "
                    "ON DELETE {action} ON UPDATE {action}"],
    "views": ["CREATE OR REPLACE VIEW {home}.v_{T} AS {view_body}",
              "CREATE OR REPLACE VIEW {home}.j_{T} AS {join_body}"],
    "granted": ["{home}.{T}", "{home}.{T}", "{home}.v_{T}", "depot.{T}"],
    # A line break parts the statements of one change.
    "ddl": [
        "{views}", "{views}", "{function}", "{function}", "{procedure}", "{trigger}", "{trigger}", "{before_trigger}",
        "{drop_foreign_key}", "{drop_foreign_key}\n{adopt_orphans}\n{foreign_key}",
        "ALTER TABLE {home}.{T} ADD COLUMN extra int DEFAULT {n!}", "ALTER TABLE {home}.{T} DROP COLUMN extra",
        "{drop_index}\nCREATE INDEX ix_{T} ON {home}.{T} ({indexed})",
        "GRANT SELECT ON {granted} TO reader", "GRANT SELECT ON {home}.{T} TO reader",
        "REVOKE SELECT ON {granted} FROM reader", "TRUNCATE TABLE depot.{T}",
    ],
    "adopt_orphans": ["UPDATE {home}.{T} SET ref = NULL WHERE ref NOT IN (SELECT id FROM {home}.{P})"],
    "feature": ["{foreign_key}", "{foreign_key}", "{trigger}", "{before_trigger}",
                "CREATE INDEX ix_{T} ON {home}.{T} ({indexed})"],
}

OBJECTS = [
    "{function}", "{procedure}", "{bump_function}",
    "CREATE VIEW v_{T} AS {view_body}", "CREATE VIEW j_{T} AS {join_body}",
    "CREATE VIEW w_{T} AS SELECT * FROM v_{T} WHERE n IS NOT NULL",
]
