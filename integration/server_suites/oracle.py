"""Checks, on the statements of PostgreSQL's suite, that the analysis finds every table that libpg_query finds."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from pglast import parser

from harness import ROOT, run

CHECKED = {"SelectStmt", "InsertStmt", "UpdateStmt", "DeleteStmt", "MergeStmt", "TruncateStmt", "CopyStmt"}
# These name no stored table: FOR UPDATE OF gives aliases, and SELECT INTO a table that is yet to be made.
SKIPPED = {"lockingClause", "intoClause"}


def fields(node: object) -> Iterator[tuple[str, object]]:
    if isinstance(node, list):
        for item in node:
            yield from fields(item)
    elif isinstance(node, dict):
        for key, value in node.items():
            if key not in SKIPPED:
                yield key, value
                yield from fields(value)


def named_tables(tree: object) -> set[str]:
    own_names = {value for key, value in fields(tree) if key == "ctename"}
    return {f"{node.get('schemaname', 'public')}.{node['relname']}" for _, node in fields(tree)
            if isinstance(node, dict) and "relname" in node and node["relname"] not in own_names}


def statements(source: Path) -> Iterator[tuple[str, set[str]]]:
    for path in sorted(source.glob("sql/*.sql")):
        script = re.sub(r"(?m)^\s*\\.*$", "", path.read_text(errors="replace"))
        for text in re.split(r";[ \t]*(?:--.*)?\n", script):
            try:
                [parsed] = json.loads(parser.parse_sql_json(text))["stmts"]
            except (parser.ParseError, ValueError):
                continue
            if CHECKED & set(parsed["stmt"]) and (tables := named_tables(parsed)):
                yield text, tables


def check_tables(source: Path) -> bool:
    cases = list(statements(source))
    catalog = "\1".join(sorted({table for _, tables in cases for table in tables}))
    build = Path(os.environ.get("CISTERN_TEST_BINARY", ROOT / "build" / "cistern")).parent
    answers = run([build / "tests/sql/list_tables"], "\0".join([catalog, *(text for text, _ in cases)])).split("\0")
    unbounded = missed = 0
    for (text, tables), answer in zip(cases, answers[:-1], strict=True):
        lacking = tables - set(answer.split("\1"))
        if lacking and answer.startswith("everything"):
            unbounded += 1
        elif lacking:
            missed += 1
            print(f"missed {sorted(lacking)} in: {text.strip()}")
    print(f"{len(cases):,} statements name a table: {missed} miss one, and {unbounded} count as touching everything")
    return missed == 0
