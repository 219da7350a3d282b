"""PostgreSQL's regression suite, from Debian's source package."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness import PASSWORD, Endpoint, PostgresServer, Server, run, scratch_directory
from harness.processes import unprivileged

PACKAGE = "postgresql-15"
INSTALLED = Path("/usr/lib/postgresql/15")


def fetch(cache: Path) -> Path:
    """Unpacks the suite into `cache`, builds the library that it loads, and returns its directory."""
    suite = cache / "regress"
    if (suite / "regress.so").exists():
        return suite
    apt = cache / "apt"
    (apt / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    archives = run(["apt-get", "indextargets", "--format", "deb-src $(REPO_URI) $(RELEASE) main", "Origin: Debian"])
    (apt / "sources.list").write_text("\n".join(set(archives.splitlines())) + "\n")
    own_lists = [f"-oDir::Etc::SourceList={apt}/sources.list", "-oDir::Etc::SourceParts=/dev/null",
                 f"-oDir::State::Lists={apt}/lists", f"-oDir::Cache={apt}"]
    run(["apt-get", *own_lists, "update"])
    version = run(["dpkg-query", "--show", "--showformat=${Version}", PACKAGE])
    run(["env", "-C", apt, "apt-get", *own_lists, "source", "--download-only", f"{PACKAGE}={version}"])
    run(["tar", "-C", cache, "--no-same-owner", "--strip-components=3", "--wildcards", "-xf",
         *apt.glob("*.orig.tar.bz2"), "*/src/test/regress"])
    # Installing the headers' package would bring a second compiler with it.
    run(["env", "-C", apt, "apt-get", "download", "postgresql-server-dev-15"])
    run(["dpkg-deb", "--extract", *apt.glob("*.deb"), apt / "headers"])
    run(["gcc", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{apt}/headers/usr/include/postgresql/15/server",
         suite / "regress.c", "-o", suite / "regress.so"])
    shutil.rmtree(apt)
    return suite


class PostgresSuite:
    def __init__(self, cache: Path) -> None:
        self.source = fetch(cache)

    def tests(self) -> list[str]:
        lines = re.findall(r"^test: (.*)", (self.source / "parallel_schedule").read_text(), re.M)
        return " ".join(lines).split()

    def server(self) -> Server:
        # Autovacuum would change plans, and so the order of rows, at times of its own. A subscription's worker would
        # dial the default socket.
        return PostgresServer({"autovacuum": "off", "max_logical_replication_workers": 0}, statement_log=False)

    def play(self, server: Server, target: Endpoint, tests: Sequence[str], results: Path) -> None:
        """Runs the tests one after another, since later ones use what earlier ones made."""
        server.administer(f"ALTER USER postgres PASSWORD '{PASSWORD}'")
        with scratch_directory() as directory:
            source = shutil.copytree(self.source, directory / "suite")
            for library in ("autoinc.so", "refint.so"):
                (source / library).symlink_to(INSTALLED / "lib" / library)
            command = unprivileged([
                "env", f"PGPASSWORD={PASSWORD}", "PGSSLMODE=disable", f"HOME={directory}",
                INSTALLED / "lib/pgxs/src/test/regress/pg_regress", f"--bindir={INSTALLED}/bin", "--host=127.0.0.1",
                f"--port={target.port}", "--user=postgres", f"--inputdir={source}", f"--dlpath={source}",
                f"--outputdir={directory}", *tests])
            with (results / "pg_regress.log").open("w") as log:
                status = subprocess.run([str(word) for word in command], stdout=log, stderr=log, cwd=directory)
            if status.returncode > 1:  # 1 is for output other than PostgreSQL's authors expect.
                raise RuntimeError(f"pg_regress could not run: see {log.name}")
            for output in directory.glob("results/*.out"):
                (results / output.name).write_bytes(output.read_bytes().replace(bytes(directory), b"SCRATCH"))

    def comparable(self, test: str, output: str) -> list[str]:
        return output.splitlines()
