"""Seeds a database once, and starts servers from copies of its files."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from harness import SERVERS, Server, eventually, run, scratch_directory

from .application import Application


@contextmanager
def seeded(engine: str, application: Application) -> Iterator[Server]:
    """Gives a server that has shut down cleanly, so that its copies have nothing to recover."""
    with SERVERS[engine](statement_log=False) as server:
        application.seed(server)
        if engine == "postgres":
            with server.connect() as owner:
                owner.script("VACUUM ANALYZE")  # Or autovacuum would do it in the middle of a round.
        server.process.send_signal(signal.SIGINT if engine == "postgres" else signal.SIGTERM)
        eventually(lambda: not server.process.running, "the seeded server to shut down")
        yield server


@contextmanager
def copy_of(seed: Server) -> Iterator[Server]:
    server = SERVERS[seed.engine](statement_log=False)
    with scratch_directory() as server.directory:
        run(["cp", "--archive", seed.directory / "data", server.directory])
        server.start()
        try:
            yield server
        finally:
            server.stop()
