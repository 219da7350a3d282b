"""Instructions for each hit, by callgrind, at ten times the keys, clients, rules and tables."""

from pathlib import Path
from typing import NamedTuple

from harness import Server, eventually, run, scratch_directory

from .measure import Setup, many_rules, print_table

COUNTED = 4000


class Size(NamedTuple):
    keys: int = 200
    clients: int = 16
    rules: int = 100
    tables: int = 10


def instructions(setup: Setup, server: Server, size: Size, read: str, prepared: bool = False) -> float:
    """Those run between the arrival of a request and the sending of its reply."""
    with scratch_directory() as directory:
        wrapper = ["valgrind", "--tool=callgrind", "--toggle-collect=*Stream::on_input*",
                   f"--callgrind-out-file={directory}/counts"]
        with setup.cistern(server, many_rules(size.rules), ["--epoll"], wrapper=wrapper) as proxy:
            clients = [proxy.connect(prepared=prepared) for _ in range(size.clients)]

            def ask(count: int) -> None:
                for n in range(count):
                    clients[n % size.clients].run(read.format(n % size.tables), n % size.keys)

            def all_hit() -> bool:
                before = proxy.metrics()["cistern_hits_total"]
                run(["callgrind_control", "--zero", proxy.process.pid])
                ask(COUNTED)
                run(["callgrind_control", "--dump", proxy.process.pid])
                return proxy.metrics()["cistern_hits_total"] - before == COUNTED

            eventually(all_hit, "nothing but hits", timeout=300)
            last = max(Path(directory).glob("counts.*"), key=lambda path: int(path.suffix[1:]))
            return int(last.read_text().split("summary:")[1].split()[0]) / COUNTED


def measure(setup: Setup) -> None:
    read, base = "SELECT name FROM t{} WHERE id = ?", Size()
    with setup.database() as server:
        server.connect().script(*(f"CREATE TABLE t{n} (id int PRIMARY KEY, name text)"
                                  for n in range(base.tables * 10)))
        counts = {", ".join(f"{value} {name}" for name, value in base._asdict().items()):
                  instructions(setup, server, base, read),
                  "The same, prepared": instructions(setup, server, base, read, prepared=True)}
        for name, value in base._asdict().items():
            counts[f"Ten times the {name}"] = instructions(setup, server, base._replace(**{name: value * 10}), read)
        print_table("Scale", server, [["Setting", "Instructions a hit"],
                                      *([name, f"{count:,.0f}"] for name, count in counts.items())])
