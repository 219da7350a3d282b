"""MariaDB's main suite, from the package mariadb-test. InnoDB replaces MyISAM, whose tables are never cached."""

import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness import Client, Endpoint, MySQLServer, Server, scratch_directory
from harness.processes import unprivileged

SUITE = Path("/usr/share/mysql/mysql-test")
FAMILIES = re.compile(
    r"(select|join|view|trigger|sp|ps|grant|insert|update|delete|replace|multi_update|truncate|rename|foreign_key|cte"
    r"|union|except|intersect|derived|having|distinct|limit|null|case|cast|comments|user_var|sql_mode|ansi|temp_table"
    r"|commit|rollback|auto_increment|default|invisible_field|func|type|win)(\d|[-_]|$)")
# These run programs, dial or restart a server, need one that was built or started in another way, or put a system table
# back by copying its files.
NEEDS_MORE = re.compile(r"^\s*(--\s*)?(exec|system|perl|(send_)?shutdown)\b|have_debug|restart_mysqld|big_test"
                        r"|have_log_bin|have_binlog|master-slave|is_embedded|have_ssl"
                        r"|change\s+master|start\s+(all\s+)?slave|create\s+server|federated"
                        r"|copy_file.*/mysql/", re.I | re.M)
# They take minutes on InnoDB, or repeat another test with other optimiser settings.
SLOW = re.compile(r"jcl6|join_cache|cond_pushdown|big|sp-fib|stress|pkeycache|type_enum|hires|_round|ctype")
# InnoDB takes its estimates from random pages, and connections have other numbers in each run.
PLAN_ROW = re.compile(r"(\d+|NULL)\t(SIMPLE|PRIMARY|\w* ?(DERIVED|SUBQUERY|UNION|MATERIALIZED|INTERSECT|EXCEPT|UNIT))")
UNSTEADY_ROW = re.compile(r"([^\t]*\t){10}BTREE\t|\w+\tInnoDB\t10\t|\d+\t\w+\tlocalhost(:\d+)?\t|id=\d+ AND state=")
# These tests print the server's own counters, which hits and Cistern's own queries move. Only such lines may differ.
EXPECTED_DIFFERENCES = {
    "Handler_": ["derived_view", "join", "join_outer", "null_key", "select", "type_timestamp", "update"],
    "Sort_|Feature_": ["invisible_field", "win", "win_i_s"],
    "Opened_": ["trigger", "view"],
    "Qcache_": ["grant_cache_no_prot"],
}
# A warning about an argument gives the row number that the last statement left, which may be one of Cistern's.
STALE_ROW_NUMBERS = {"sp": r"(?m)^(Warning\t1265\tData truncated for column 'a') at row [01]$",
                     "sp-vars": r"(?m)^(Note\t1265\tData truncated for column 'arg') at row [01]$"}
KEPT_DATABASES = ("mysql", "information_schema", "performance_schema", "sys", "shop", "mtr")
TABLE_FILES = (".frm", ".opt", ".par", ".ibd", ".TRG", ".TRN")  # Any other file would make DROP DATABASE fail.
SECONDS_FOR_A_TEST = 120
SETTINGS = ("SELECT variable_name, global_value, variable_type LIKE '%INT%' OR variable_type = 'DOUBLE'"
            " FROM information_schema.system_variables WHERE read_only = 'NO' AND variable_scope <> 'SESSION ONLY'")


class Baseline:
    """The server as it was before the first test. A test that stops early does not clean up after itself."""

    def __init__(self, root: Client, data: Path) -> None:
        self._root = root
        self._data = data
        self._settings = set(root.rows(SETTINGS))
        self._accounts = set(root.rows("SELECT user, host, is_role FROM mysql.user"))

    def restore(self) -> None:
        root = self._root
        for name, value, is_number in self._settings - set(root.rows(SETTINGS)):
            root.run(f"SET GLOBAL {name} = ?", int(float(str(value))) if is_number == "1" else value)
        for path in self._data.glob("*/*"):
            if path.is_file() and path.parent.name not in KEPT_DATABASES and path.suffix not in TABLE_FILES:
                path.unlink()
        for (name,) in root.rows("SHOW DATABASES"):
            if name not in KEPT_DATABASES:
                root.script("DROP DATABASE `" + str(name).replace("`", "``") + "`")
        for user, host, is_role in set(root.rows("SELECT user, host, is_role FROM mysql.user")) - self._accounts:
            if is_role == "N":
                root.run("DROP USER IF EXISTS ?@?", user, host)
            elif user != "PUBLIC":
                root.run("DROP ROLE IF EXISTS ?", user)
        root.script("CREATE DATABASE test")


class MariaDBSuite:
    def tests(self) -> list[str]:
        return [path.stem for path in sorted(SUITE.glob("main/*.test"))
                if FAMILIES.match(path.stem) and not SLOW.search(path.stem)
                and not NEEDS_MORE.search(path.read_text(errors="replace"))]

    def server(self) -> Server:
        return MySQLServer({
            "skip-name-resolve": "OFF", "character-set-server": "latin1", "innodb-flush-log-at-trx-commit": 0,
            "innodb-file-per-table": "OFF", "innodb-stats-persistent": "OFF", "debug-no-sync": "ON",
            "default-time-zone": "+03:00", "lock-wait-timeout": 20, "innodb-lock-wait-timeout": 20, "server-id": 1,
        }, statement_log=False)

    def play(self, server: Server, target: Endpoint, tests: Sequence[str], results: Path) -> None:
        server.administer("DROP USER IF EXISTS ''@localhost", "CREATE DATABASE mtr",
                          "CREATE PROCEDURE mtr.add_suppression(pattern text) BEGIN END")
        with server.superuser() as root:
            root.script("SET foreign_key_checks = 0")
            baseline = Baseline(root, server.directory / "data")
            for test in tests:
                baseline.restore()
                (results / f"{test}.out").write_bytes(self._play_one(target, test))

    def _play_one(self, target: Endpoint, test: str) -> bytes:
        with scratch_directory() as directory:
            (directory / "tmp").symlink_to(".")
            (directory / "std_data").symlink_to(SUITE / "std_data")
            # Where InnoDB answers otherwise than MyISAM, the test should go on.
            script = f"disable_abort_on_error;\nsource main/{test}.test;\n"
            command = unprivileged([
                "timeout", SECONDS_FOR_A_TEST, "env", f"MYSQLTEST_VARDIR={directory}", f"MYSQL_TMP_DIR={directory}",
                f"MYSQL_TEST_DIR={SUITE}", f"MASTER_MYPORT={target.port}", f"MASTER_MYSOCK={directory}/none",
                "mariadb-test", "--no-defaults", "--protocol=tcp", "--host=127.0.0.1", f"--port={target.port}",
                f"--socket={directory}/none", "--skip-ssl", "--user=root", "--database=test", "--continue-on-error",
                "--max-connect-retries=1", f"--basedir={SUITE}/", f"--logdir={directory}", f"--tmpdir={directory}"])
            done = subprocess.run([str(word) for word in command], input=script.encode(), cwd=SUITE,
                                  capture_output=True)
            output = done.stdout + done.stderr
            # The tests name bug reports, as in MDEV-15424 and Bug#15424.
            return re.sub(rb"(?<![-#])\b%d\b" % target.port, b"PORT", output.replace(bytes(directory), b"SCRATCH"))

    def comparable(self, test: str, output: str) -> list[str]:
        for counters, tests in EXPECTED_DIFFERENCES.items():
            if test in tests:
                output = re.sub(rf"(?im)^((?:{counters})\w+)\t\d+$", r"\1", output)
        if test in STALE_ROW_NUMBERS:
            output = re.sub(STALE_ROW_NUMBERS[test], r"\1", output)
        lines = re.sub(r"/cistern-\w{8}/", "/SERVER/", output).splitlines()
        return [line for line in lines if not PLAN_ROW.match(line) and not UNSTEADY_ROW.match(line)]
