"""Command lines of the tests' Java programs."""

import tempfile
from functools import cache
from pathlib import Path

from .processes import run


@cache
def _compiled(source: Path, libraries: str) -> "tempfile.TemporaryDirectory[str]":
    """Compiling takes longer than most tests, so it is done once. The classes go when this process ends."""
    classes = tempfile.TemporaryDirectory(prefix="cistern-")
    run(["javac", "-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", libraries, "-d", classes.name, source])
    return classes


def java(source: Path, *jars: str) -> list[str | Path]:
    libraries = ":".join(f"/usr/share/java/{jar}.jar" for jar in jars)
    return ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{_compiled(source, libraries).name}:{libraries}", source.stem]
