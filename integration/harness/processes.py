"""Child processes and directories that do not outlive their owner."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Command = Sequence[str | int | Path]

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 30.0  # Seconds. Only a failing test waits this long.


def eventually(probe: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Repeats `probe` until it returns something true, and returns that."""
    deadline, pause = time.monotonic() + timeout, 0.002
    while not (outcome := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 2, 0.05)
    return outcome


def exit_on_signals() -> None:
    """Makes SIGTERM and SIGHUP unwind the stack as Ctrl-C does, so that every `with` block cleans up."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)


def find_program(*names: str, places: str | None = None) -> Path:
    """The first of `names` that is in `places`, or else where systems keep servers, or on the PATH."""
    places = places or f"/usr/sbin:/usr/bin:/usr/libexec:{os.environ.get('PATH', os.defpath)}"
    for name in names:
        if found := shutil.which(name, path=places):
            return Path(found)
    raise FileNotFoundError(f"{names[0]} is not in {places}: see scripts/install-packages")


def unprivileged(command: Command) -> Command:
    """PostgreSQL and its poolers refuse to run as root."""
    if os.geteuid() != 0:
        return command
    group = pwd.getpwnam("nobody").pw_gid  # Its name differs between systems.
    return ["setpriv", "--reuid=nobody", f"--regid={group}", "--clear-groups", "--pdeathsig=keep", *command]


@contextmanager
def scratch_directory() -> Iterator[Path]:
    """A directory that `unprivileged` commands can write, with a path short enough for a Unix socket."""
    with tempfile.TemporaryDirectory(prefix="cistern-") as name:
        if os.geteuid() == 0:
            shutil.chown(name, "nobody")
        yield Path(name)


def run(command: Command, stdin: str = "", env: Mapping[str, str] | None = None, timeout: float = 300) -> str:
    """Runs a command to its end and returns its output. A failure carries all that it printed."""
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=timeout, cwd="/",
                          env={**os.environ, **(env or {})})
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(words)} ended with status {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


class Process:
    """A background process that writes to a log file. The kernel ends it if the thread that started it dies."""

    def __init__(self, command: Command, log: Path, stop_signal: signal.Signals = signal.SIGTERM,
                 env: Mapping[str, str] | None = None) -> None:
        self.log = log
        self._stop_signal = stop_signal
        words = ["setpriv", f"--pdeathsig={stop_signal.name}", *map(str, command)]
        with log.open("ab") as output:
            self._child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=output, stderr=output,
                                           cwd=log.parent, start_new_session=True, env={**os.environ, **(env or {})})
        self.pid = self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_until(self, ready: Callable[[], object], what: str) -> None:
        """Waits for `ready`. If the process ends first, or never gets there, the error quotes its log."""
        try:
            eventually(lambda: not self.running or ready(), what, timeout=4 * PATIENCE)
            if not self.running:
                raise RuntimeError(f"ended while waiting for {what}:\n{self.output()[-4000:]}")
        except BaseException:
            self.stop()
            raise

    def send_signal(self, number: int) -> None:
        self._child.send_signal(number)

    def stop(self) -> int:
        """Ends the process and returns its exit status."""
        self._child.send_signal(self._stop_signal)
        try:
            return self._child.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            os.killpg(self.pid, signal.SIGKILL)
            return self._child.wait()

    def peak_memory(self) -> int:
        """The most resident bytes that it has had."""
        return self._memory("VmHWM:")

    def memory(self) -> int:
        return self._memory("VmRSS:")

    def _memory(self, field: str) -> int:
        return int(Path(f"/proc/{self.pid}/status").read_text().split(field)[1].split()[0]) * 1024
