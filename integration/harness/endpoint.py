"""A place that clients connect to."""

from contextlib import suppress

from .client import PASSWORD, Address, Client, DatabaseError
from .mysql_client import MySQLClient
from .postgres_client import PostgresClient


class Endpoint:
    """A database, or a proxy in front of one."""

    def __init__(self, engine: str, address: Address, user: str = "app") -> None:
        self.engine = engine
        self.address = address
        self.user = user
        self._clients: list[Client] = []

    @property
    def port(self) -> int:
        assert isinstance(self.address, int), "a Unix socket has no port"
        return self.address

    def url(self, user: str = "", database: str = "shop") -> str:
        return f"{self.engine}://{user or self.user}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def dial(self, prepared: bool = False) -> PostgresClient | MySQLClient:
        """A client that has not logged in."""
        client: PostgresClient | MySQLClient = (
            PostgresClient(self.address, prepared) if self.engine == "postgres" else MySQLClient(self.address, prepared)
        )
        self._clients.append(client)
        return client

    def connect(self, user: str = "", database: str = "shop", prepared: bool = False) -> Client:
        client = self.dial(prepared)
        client.login(user or self.user, PASSWORD, database)
        return client

    def try_connect(self) -> Client | None:
        with suppress(OSError, DatabaseError):
            return self.connect()
        return None

    def close_clients(self) -> None:
        while self._clients:
            self._clients.pop().close()
