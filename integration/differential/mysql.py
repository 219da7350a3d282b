"""The templates of MySQL and MariaDB."""

import struct

from harness import Typed
from harness.mysql_packets import with_length

from . import common
from .common import COLUMNS
from .grammar import Dialect, KeyType, Rules, merged

INTEGERS = (["{i}", "0{i}", " {i}", "{i}.0", "{i}e0"],
            ["{i}.0", "0x0{i}", "({i})", "0 + {i}", "{i}e0", "- -{i}", "{i}.2"])
STRINGS = ["{c}", "{C}", "{c} "], ["x'6{i}'", "_latin1'{c}'", "'' '{c}'", "lower('{C}')", "N'{c}'"]

NUMBERS = [lambda text: Typed(text, 0x8001, bytes([int(text)])),
           lambda text: Typed(text, 5, struct.pack("<d", int(text))),
           lambda text: Typed(text, 246, with_length(f"{text}.0".encode()))]
BLOBS = [lambda text: Typed(text, 252, with_length(text.encode()))]
DATES = [lambda text: Typed(text, 10, struct.pack("<BHBB", 4, *map(int, text.split("-"))))]

KEY_TYPES = [
    KeyType("int", *INTEGERS, numeric=True, typed=NUMBERS),
    KeyType("bigint unsigned", *INTEGERS, numeric=True, generator="AUTO_INCREMENT"),
    KeyType("varchar(4)", *STRINGS, typed=BLOBS),
    KeyType("varchar(4) COLLATE utf8mb4_bin", *STRINGS, typed=BLOBS),
    KeyType("char(3) COLLATE utf8mb4_bin", *STRINGS, typed=BLOBS),
    KeyType("varbinary(4)", *STRINGS, typed=BLOBS),
    KeyType("decimal(4, 1)", ["{i}", "{i}.00"], ["{i}.0", "{i}e0"], numeric=True, typed=NUMBERS),
    KeyType("date", ["2020-01-0{i}", "2020-1-{i}", "2020010{i}"], ["DATE '2020-01-0{i}'", "2020010{i}"], typed=DATES),
]
KEYWORDS = ["user", "quick", "status", "event", "comment", "data", "session", "temporary", "end", "begin", "handler",
            "view", "share", "names"]

TABLE = "id {type} {generator} PRIMARY KEY, ref {Ptype}, tag varchar(12) {collation}, n int, " \
        "at timestamp NULL DEFAULT '2020-02-03 04:05:00'"
DEFAULTS = "time_zone = DEFAULT, sql_mode = DEFAULT, div_precision_increment = DEFAULT, sql_select_limit = DEFAULT, " \
           "lc_time_names = DEFAULT"

RULES: Rules = {
    "home": ["shop"],
    "quoted": ["`{T}`"],
    "collation": ["", "COLLATE utf8mb4_bin"],
    "pin": ["id <=> {key}", "id = {key} && n < 4"],
    "where": ["id = {key} XOR n = {n}", "id = {key} || n = {n}", "id = {key} /*! OR n = 1 */"],
    "columns": ["monthname(at), hour(at)", "n  +  1", "n + 1", '"tag"', "'red' = 'RED' AS same, n"],
    "read": ["SELECT database(), n FROM {t} WHERE id = {key}", "SELECT @level, n FROM {t} WHERE id = {key}",
             "SELECT id FROM {t} WHERE at > '2020-02-03 06:00'", "SELECT n FROM {t} USE INDEX () WHERE {pin}",
             "SET STATEMENT max_statement_time = 60 FOR SELECT n FROM {t} WHERE {pin}", "SELECT c_{T}() AS c",
             "SELECT count(*) FROM draft"],
    "write": [
        f"INSERT INTO {{t}} ({COLUMNS}) VALUES {{row}} ON DUPLICATE KEY UPDATE n = VALUES(n), ref = {{ref}}",
        f"INSERT INTO {{t}} ({COLUMNS}) VALUES {{row}} ON DUPLICATE KEY UPDATE id = {{key}}",
        f"INSERT IGNORE INTO {{t}} ({COLUMNS}) VALUES {{row}}, {{row}}",
        f"REPLACE INTO {{t}} ({COLUMNS}) VALUES {{row}}",
        "INSERT {t} SET id = {key}, n = {n}",
        "UPDATE {t} c JOIN depot.{T} d ON d.id = c.id SET c.n = {n}, d.tag = {tag} WHERE c.id = {key}",
        "UPDATE {t} SET n = {n} WHERE {pin} ORDER BY id LIMIT 1",
        "DELETE c FROM {t} c JOIN depot.{T} d ON d.id = c.id WHERE d.id = {key}",
        "DO bump_{T}()", "SET @level = bump_{T}()", "CALL shop.b_{T}()", "INSERT INTO draft VALUES (bump_{T}())",
    ],
    "reading_command": ["DECLARE c CURSOR FOR SELECT sum(n) FROM shop.{L}; OPEN c; FETCH c INTO total; CLOSE c",
                        "SELECT count(*) INTO total FROM shop.{L}", "SET total = coalesce(@level, 0)",
                        "SET total = length(@@time_zone)"],
    "writing_command": ["{bump}", "DO bump_{T}()", "CALL p_{T}(1)", "SET time_zone = '+05:00'",
                        "WITH {L} AS (SELECT 1 AS n) SELECT n INTO @level FROM {L}; {bump}",
                        "PREPARE inside FROM 'UPDATE shop.{L} SET n = 1'; EXECUTE inside",
                        "DECLARE EXIT HANDLER FOR SQLEXCEPTION {bump}; SIGNAL SQLSTATE '45000'"],
    "several": ["PREPARE change_it FROM 'UPDATE {T} SET n = (n + 1) % 5'", "EXECUTE change_it", "EXECUTE change_it",
                "LOCK TABLES {T} WRITE\nUPDATE {T} SET n = {n!}\nSELECT n FROM {L}\nUNLOCK TABLES",
                "XA START 'x'\n{bump}\nXA END 'x'\nXA PREPARE 'x'\nXA COMMIT 'x'",
                "BEGIN\n{bump}\nDROP TABLE IF EXISTS absent\nROLLBACK"],

    "begin": ["BEGIN"] * 3 + ["START TRANSACTION READ ONLY", "START TRANSACTION WITH CONSISTENT SNAPSHOT",
                              "SET TRANSACTION ISOLATION LEVEL {level}\nBEGIN", "SET autocommit = 0"],
    "inside": ["BEGIN"],
    "leave": ["{end}\nSET autocommit = 1"],
    "setting": [
        "SET time_zone = '+09:00'", "SET time_zone = 'Nowhere'", "USE depot", "USE depot", "SET NAMES latin1",
        "SET sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT'", "SET sql_mode = ''", "SET @@div_precision_increment = 1",
        "SET sql_mode = 'PAD_CHAR_TO_FULL_LENGTH'", "SET lc_time_names = 'de_DE'",
        "SET NAMES utf8mb4 COLLATE utf8mb4_bin",
        "SET @level = {n}", "SET SESSION TRANSACTION ISOLATION LEVEL {level}", "CALL shop.move_east()",
        "CREATE TEMPORARY TABLE shop.{T} (id {type}, ref {Ptype}, tag varchar(12), n int, at timestamp NULL)",
        "CREATE TEMPORARY TABLE shop.draft (n int)",
    ],
    "unset": [f"SET {DEFAULTS}, NAMES utf8mb4\nUSE shop\n{{greeting}}"] * 3
    + ["DROP TEMPORARY TABLE IF EXISTS draft, {all}"],
    "greeting": ["SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
                 "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"],
    "request": ["{begin}", "SET NAMES utf8mb4\nSET sql_mode = ''\n{begin}",
                "SET time_zone = '+09:00'\nUSE shop\n{begin}",
                "{begin}\nSET sql_mode = concat(@@sql_mode, ',ANSI_QUOTES')"],
    "question": ["SELECT @@sql_mode, @@time_zone", "SELECT @@autocommit", "SELECT database()",
                 "SELECT SQL_CALC_FOUND_ROWS id FROM shop.{T} WHERE n > 1 ORDER BY id LIMIT 1\nSELECT FOUND_ROWS()"],
    "make_spare": ["CREATE DATABASE IF NOT EXISTS spare"],
    "use_spare": ["USE spare"],
    "drop_spare": ["DROP DATABASE spare"],

    "function": ["DROP FUNCTION IF EXISTS shop.f_{T}\nCREATE FUNCTION shop.f_{T}() RETURNS bigint READS SQL DATA "
                 "RETURN ({total})\nGRANT EXECUTE ON FUNCTION shop.f_{T} TO reader"],
    "procedure": ["DROP PROCEDURE IF EXISTS shop.p_{T}\nCREATE PROCEDURE shop.p_{T}(step int) BEGIN {bump}; END"],
    "bump_function": ["CREATE FUNCTION shop.bump_{T}() RETURNS int DETERMINISTIC BEGIN {bump}; RETURN 1; END"],
    "trigger": ["DROP TRIGGER IF EXISTS shop.later_{T}\n"
                "CREATE TRIGGER shop.later_{T} AFTER {event} ON shop.{T} FOR EACH ROW {bump}"],
    "before_trigger": ["DROP TRIGGER IF EXISTS shop.sooner_{T}\n"
                       "CREATE TRIGGER shop.sooner_{T} BEFORE {sooner} ON shop.{T} FOR EACH ROW SET {adjustment}"],
    "sooner": ["INSERT", "UPDATE"],
    "adjustment": ["NEW.at = NEW.at + INTERVAL 1 HOUR", "NEW.tag = lower(NEW.tag)", "NEW.n = (NEW.n + 1) % 5"],
    "drop_foreign_key": ["ALTER TABLE shop.{T} DROP FOREIGN KEY fk_{T}"],
    "drop_index": ["DROP INDEX ix_{T} ON shop.{T}"],
    "ddl": [
        "DROP TRIGGER IF EXISTS shop.later_{T}", "ALTER TABLE depot.{T} MODIFY n bigint",
        "RENAME TABLE depot.{T} TO depot.swap, depot.{T}_spare TO depot.{T}, depot.swap TO depot.{T}_spare",
        "DELETE FROM shop.{T} WHERE id > '6' AND id < '9999'\nALTER TABLE shop.{T} AUTO_INCREMENT = 1",
        "ALTER TABLE depot.{T} TRUNCATE PARTITION p0",
    ],
    "table": [f"CREATE TABLE {{T}} ({TABLE})"],
    "partitions": ["", "PARTITION BY KEY (id) PARTITIONS 2"],
    "namesake": [f"CREATE TABLE depot.{{T}} ({TABLE}) {{partitions}}\nCREATE TABLE depot.{{T}}_spare LIKE depot.{{T}}"],
}

DIALECT = Dialect(
    KEY_TYPES, KEYWORDS, merged(common.RULES, RULES),
    reset=[
        "DROP DATABASE IF EXISTS depot", "DROP DATABASE shop", "CREATE DATABASE shop", "CREATE DATABASE depot",
        "USE shop",
        "CREATE TABLE ballast (n int)", "INSERT INTO ballast VALUES " + ", ".join(f"({n})" for n in range(150)),
        "GRANT SELECT ON ballast TO reader", "CREATE PROCEDURE move_east() SET time_zone = '+03:00'",
    ],
    setup=[*common.OBJECTS,
           "CREATE FUNCTION c_{T}() RETURNS int BEGIN DECLARE total int; {reading_command}; RETURN total; END",
           "CREATE PROCEDURE b_{T}() BEGIN {writing_command}; END",
           *(f"GRANT SELECT, UPDATE ON {name} TO reader" for name in ("{T}", "v_{T}", "w_{T}", "j_{T}", "depot.{T}"))],
    lost_spare=["1049"],
    readers_lock=True,
)
