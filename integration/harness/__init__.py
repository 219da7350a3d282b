"""Throwaway databases, a Cistern process and small wire clients, for the tests, the demo and the benchmark."""

from .client import PASSWORD, Address, Client, DatabaseError, Result, Typed
from .endpoint import Endpoint
from .mysql_server import MySQLServer
from .postgres_server import PostgresServer
from .processes import ROOT, Process, eventually, exit_on_signals, run, scratch_directory
from .proxy import CACHE_EVERYTHING, USERS, Cistern, cistern_binary
from .redis_server import RedisServer, redis_cluster
from .server import Server, StatementLog
from .sockets import free_port

SERVERS: dict[str, type[Server]] = {"postgres": PostgresServer, "mysql": MySQLServer}

__all__ = [
    "CACHE_EVERYTHING", "PASSWORD", "ROOT", "SERVERS", "USERS", "Address", "Cistern", "Client", "DatabaseError",
    "Endpoint", "MySQLServer", "PostgresServer", "Process", "RedisServer", "Result", "Server", "StatementLog",
    "Typed", "cistern_binary", "eventually", "exit_on_signals", "free_port", "redis_cluster", "run",
    "scratch_directory",
]
