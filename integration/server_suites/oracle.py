"""Checks that the parser accepts the queries and writes of both suites, and reads PostgreSQL's as libpg_query does."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pglast import parser

from harness import ROOT, DatabaseError, MySQLServer, run

from .mariadb import SUITE

WRITES = {"InsertStmt", "UpdateStmt", "DeleteStmt", "MergeStmt"}
CHECKED = WRITES | {"SelectStmt"}
# These name no stored table: FOR UPDATE OF gives aliases, and SELECT INTO a table that is yet to be made.
SKIPPED = {"lockingClause", "intoClause"}
# One parser makes a call of these where the other has a node of its own, or knows them by another name. All are syntax,
# or functions of the server's that syntax stands for.
SYNTAX = re.compile(r"\.(coalesce|current_\w+|greatest|grouping|least|local\w+|nullif|overlaps|trim|[blr]trim|xml\w+"
                    r"|is_normalized|like_escape|similar_to_escape|substring|treat)$")
LEAST_SHARE = 0.99
MYSQL_STATEMENT = re.compile(r"^(\(*(?:select|with|values|insert|replace|update|delete)\b.*?);\n(ERROR )?",
                             re.I | re.M | re.S)
SYNTAX_ERROR = "1064"


def describe(dialect: str, texts: Sequence[str]) -> list[set[str]]:
    """The parser's facts about each text, which are none if it does not accept it."""
    build = Path(os.environ.get("CISTERN_TEST_BINARY", ROOT / "build" / "cistern")).parent
    answers = run([build / "tests/sql/describe", dialect], "\0".join(texts)).split("\0")[:-1]
    return [set(answer.split("\1")[:-1]) for answer in answers]


def fields(node: object) -> Iterator[tuple[str, Any]]:
    if isinstance(node, list):
        for item in node:
            yield from fields(item)
    elif isinstance(node, dict):
        for key, value in node.items():
            if key not in SKIPPED:
                yield key, value
                yield from fields(value)


def facts_of(tree: object) -> set[str]:
    facts = {"parsed"}
    for key, node in fields(tree):
        if not isinstance(node, dict):
            continue
        if "relname" in node:
            facts.add(f"table {node.get('schemaname', '')}.{node['relname']}")
        if key in WRITES:
            facts.add(f"writes {node['relation'].get('schemaname', '')}.{node['relation']['relname']}")
        if key in ("UpdateStmt", "onConflictClause") or node.get("commandType") == "CMD_UPDATE":
            facts |= {f"assigns .{target['ResTarget']['name']}" for target in node.get("targetList", ())}
        if key == "FuncCall":
            *schema, name = (part["String"]["sval"] for part in node["funcname"])
            facts.add(f"call {''.join(schema[-1:])}.{name}")
    return facts


def comparable(facts: set[str]) -> set[str]:
    return {fact.replace("call pg_catalog.", "call .") for fact in facts
            if not (fact.startswith("call ") and SYNTAX.search(fact))}


def postgres_statements(source: Path) -> Iterator[tuple[str, set[str]]]:
    for path in sorted(source.glob("sql/*.sql")):
        script = re.sub(r"(?m)^\s*\\.*$", "", path.read_text(errors="replace"))
        for text in re.split(r";[ \t]*(?:--.*)?\n", script):
            try:
                [parsed] = json.loads(parser.parse_sql_json(text))["stmts"]
            except (parser.ParseError, ValueError):
                continue
            if CHECKED & set(parsed["stmt"]):
                yield text, facts_of(parsed)


def mariadb_statements() -> Iterator[str]:
    """Those that the suite's results show as accepted, and that the server's parser takes by themselves."""
    texts = {found[1] for path in sorted(SUITE.glob("main/*.result"))
             for found in MYSQL_STATEMENT.finditer(path.read_text(errors="replace")) if not found[2]}
    with MySQLServer(statement_log=False) as server, server.connect() as client:
        for text in sorted(text for text in texts if "\0" not in text):
            try:
                client.run("PREPARE probe FROM ?", text)
            except DatabaseError as error:
                if error.code == SYNTAX_ERROR:
                    continue
            yield text


def report_share(name: str, texts: Sequence[str], found: Sequence[set[str]], output: Path) -> bool:
    refused = [text.strip() for text, facts in zip(texts, found, strict=True) if not facts]
    listing = output / f"{name}-unparsed.sql"
    listing.write_text("".join(f"{text};\n" for text in refused))
    share = 1 - len(refused) / len(texts)
    print(f"{name}: the parser accepts {share:.2%} of {len(texts):,} queries and writes; "
          f"see {listing.relative_to(ROOT)}")
    return share >= LEAST_SHARE


def check_parser(source: Path, output: Path) -> bool:
    texts, expected = zip(*postgres_statements(source))
    found = describe("postgres", texts)
    differing = 0
    for text, ours, theirs in zip(texts, found, expected, strict=True):
        if ours and (difference := comparable(ours) ^ comparable(theirs)):
            differing += 1
            print(f"only one parser finds {sorted(difference)} in: {text.strip()}")
    print(f"postgres: {differing} differ from libpg_query in their tables, written columns or calls")
    mariadb = list(mariadb_statements())
    shares = [report_share("postgres", texts, found, output),
              report_share("mariadb", mariadb, describe("mysql", mariadb), output)]
    return differing == 0 and all(shares)
