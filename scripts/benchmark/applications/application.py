"""What the benchmark needs to know of an application."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import ClassVar

from harness import Endpoint, Server

from .commands import Command
from .dice import Dice


@dataclass(frozen=True)
class Request:
    """One kind of request in a mix."""

    weight: float
    make: Callable[[], str]  # Returns the response.
    wait: Callable[[], None] = lambda: None  # Runs first, and is not timed.


class Application(ABC):
    TITLE: ClassVar[str]
    REQUESTS: ClassVar[int]  # How many are measured by default.
    UNSTEADY: ClassVar[Sequence[str]] = ()  # Patterns for what differs even between two direct runs.

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @abstractmethod
    def seed(self, server: Server) -> None:
        """Installs the application in its folder, and fills the database `shop`."""

    @abstractmethod
    def serve(self, database: Endpoint, dice: Dice) -> AbstractContextManager[Sequence[Request]]:
        """Starts a copy of the application, and gives its mix. Several copies run at once."""

    def steady(self, response: str) -> str:
        for pattern in self.UNSTEADY:
            response = re.sub(pattern, "*", response)
        return response

    def audience(self, read: Command, previous: Command | None) -> object:
        """Readers may share an answer only if this is equal. `previous` came before on the same connection."""
        return None


def load(name: str, folder: Path) -> Application:
    application: Application = import_module(f"{__package__}.{name}_load").Load(folder)
    return application
