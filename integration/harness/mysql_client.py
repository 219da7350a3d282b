"""A MySQL client with server-side prepared statements, which leaves every packet in the caller's reach."""

import hashlib
import struct
from collections import deque

from . import mysql_packets as my
from .client import PASSWORD, Address, Client, Parameter, Result, Row, Wire
from .mysql_packets import Capability, Command, Status

USUAL_CAPABILITIES = (
    Capability.LONG_PASSWORD | Capability.CONNECT_WITH_DB | Capability.LOCAL_FILES | Capability.PROTOCOL_41
    | Capability.TRANSACTIONS | Capability.SECURE_CONNECTION | Capability.MULTI_STATEMENTS | Capability.MULTI_RESULTS
    | Capability.PS_MULTI_RESULTS | Capability.PLUGIN_AUTH
)
NATIVE_PASSWORD = b"mysql_native_password"


def native_proof(password: str, nonce: bytes) -> bytes:
    if not password:
        return b""
    once = hashlib.sha1(password.encode()).digest()
    mask = hashlib.sha1(nonce + hashlib.sha1(once).digest()).digest()
    return bytes(a ^ b for a, b in zip(once, mask))


class MySQLClient(Client):
    def __init__(self, address: Address, prepared: bool = False) -> None:
        """Connects and reads the greeting."""
        super().__init__(prepared)
        self.address = address
        self.wire = Wire(address)
        self.status = Status(0)  # From the last OK or EOF.
        self.warnings = 0
        self._sequence = 0
        self._deprecate_eof = False
        self._statements: dict[str, int] = {}
        self._owed_binary: deque[bool] = deque()
        self._read_greeting()

    def _read_greeting(self) -> None:
        fields = my.Reader(self.read_packet(), 1)
        self.version = fields.terminated().decode()
        self.connection_id = fields.integer(4)
        self._nonce = fields.take(9)[:8]
        low, _, _, high = struct.unpack("<HBHH11x", fields.take(18))
        self.offered = Capability(high << 16 | low)
        self._nonce += fields.take(12)

    def login(self, user: str = "app", password: str = PASSWORD, database: str = "shop",
              deprecate_eof: bool = False) -> None:
        self._account = (user, password, database)
        self._deprecate_eof = deprecate_eof
        wanted = USUAL_CAPABILITIES | (Capability.DEPRECATE_EOF if deprecate_eof else 0)
        header = struct.pack("<IIB23x", wanted, 1 << 30, my.UTF8MB4)
        self.write_packet(header + self._identity() + NATIVE_PASSWORD + b"\0")
        self._finish_login(password)

    def change_user(self, user: str, password: str = PASSWORD, database: str = "shop") -> None:
        self._account = (user, password, database)
        self._statements.clear()
        self.command(Command.CHANGE_USER, self._identity() + bytes([my.UTF8MB4, 0]) + NATIVE_PASSWORD + b"\0")
        self._finish_login(password)

    def _identity(self) -> bytes:
        user, password, database = self._account
        return f"{user}\0".encode() + my.with_length(native_proof(password, self._nonce)) + f"{database}\0".encode()

    def _finish_login(self, password: str) -> None:
        while (packet := self.read_packet())[0] == 0xFE:
            switch = my.Reader(packet, 1)
            if (plugin := switch.terminated()) != NATIVE_PASSWORD:
                raise NotImplementedError(f"this client cannot log in with {plugin.decode()}")
            self._nonce = switch.take(20)
            self.write_packet(native_proof(password, self._nonce))
        self._note_ok(packet)

    def told(self) -> object:
        return Status.AUTOCOMMIT in self.status

    def write_packet(self, payload: bytes) -> None:
        for start in range(0, len(payload) + 1, my.LARGEST_FRAME):
            self.wire.write(my.frame(payload[start:start + my.LARGEST_FRAME], self._sequence))
            self._sequence += 1

    def read_packet(self) -> bytes:
        """Joins the frames of one packet, checks their numbers, and raises an error packet."""
        parts: list[bytes] = []
        while not parts or len(parts[-1]) == my.LARGEST_FRAME:
            header = self.wire.read(4)
            parts.append(self.wire.read(int.from_bytes(header[:3], "little")))
            if parts[0][:1] == b"\xff":
                raise my.error_of(parts[0])
            if header[3] != self._sequence % 256:
                raise AssertionError(f"packet number {header[3]} came in place of {self._sequence % 256}")
            self._sequence += 1
        return b"".join(parts)

    def command(self, command: Command, body: bytes = b"") -> None:
        self._sequence = 0
        self.write_packet(bytes([command]) + body)

    def call(self, command: Command, body: bytes = b"") -> Result:
        """Sends a command and reads its one result."""
        self.command(command, body)
        return self.read_result(binary=command == Command.STMT_EXECUTE)

    def prepare(self, sql: str) -> int:
        self.command(Command.STMT_PREPARE, sql.encode())
        statement, columns, parameters = struct.unpack("<IHH", self.read_packet()[1:9])
        self.read_columns(parameters)
        self.read_columns(columns)
        return int(statement)

    def _note_ok(self, packet: bytes) -> int:
        fields = my.Reader(packet, 1)
        affected, _ = fields.length(), fields.length()
        self.status, self.warnings = Status(fields.integer(2)), fields.integer(2)
        return affected

    def _note_end(self, packet: bytes) -> None:
        if self._deprecate_eof:
            self._note_ok(packet)
        else:
            self.warnings, status = struct.unpack("<xHH", packet)
            self.status = Status(status)

    def read_columns(self, count: int) -> list[my.Column]:
        columns = [my.column_of(self.read_packet()) for _ in range(count)]
        if columns and not self._deprecate_eof:
            self._note_end(self.read_packet())
        return columns

    def read_rows(self, columns: list[my.Column], binary: bool) -> list[Row]:
        rows = []
        while not my.ends_rows(packet := self.read_packet()):
            rows.append((my.binary_row if binary else my.text_row)(packet, columns))
        self._note_end(packet)
        return rows

    def read_result(self, binary: bool = False) -> Result:
        first = self.read_packet()
        if first[0] == 0:
            return Result(affected=self._note_ok(first))
        columns = self.read_columns(my.Reader(first).length())
        return Result([column.name for column in columns], self.read_rows(columns, binary))

    def _start(self, command: Command, body: bytes) -> None:
        self.command(command, body)
        self._owed_binary.append(command == Command.STMT_EXECUTE)

    def send_text(self, sql: str) -> None:
        self._start(Command.QUERY, sql.encode())

    def send_prepared(self, sql: str, parameters: tuple[Parameter, ...]) -> None:
        if sql not in self._statements:
            self._statements[sql] = self.prepare(sql)
        self._start(Command.STMT_EXECUTE, my.execute_body(self._statements[sql], parameters))

    def receive_all(self) -> list[Result]:
        binary = self._owed_binary.popleft()
        try:
            results = [self.read_result(binary)]
            while Status.MORE_RESULTS in self.status:
                results.append(self.read_result(binary))
            return results
        finally:
            self._sequence = 1  # Where the reply to a pipelined command starts.

    def cancel(self) -> None:
        with MySQLClient(self.address) as second:
            second.login(*self._account)
            second.script(f"KILL QUERY {self.connection_id}")
