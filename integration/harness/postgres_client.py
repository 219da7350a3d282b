"""A PostgreSQL client that leaves every message in the caller's reach."""

import hashlib
import hmac
import secrets
from base64 import b64decode, b64encode
from contextlib import closing, suppress

from . import postgres_messages as pg
from .client import PASSWORD, Address, Client, Parameter, Result, Typed, Wire, fill_placeholders

CLEARTEXT, MD5, SASL = 3, 5, 10


class PostgresClient(Client):
    def __init__(self, address: Address, prepared: bool = False) -> None:
        """Connects, and sends nothing."""
        super().__init__(prepared)
        self.address = address
        self.wire = Wire(address)
        self.login_method = 0
        self.greeting: list[pg.Message] = []  # All that came during the login, but for authentication.
        self.status = b"I"  # Of the last ReadyForQuery.
        self.reported: dict[bytes, bytes] = {}  # By ParameterStatus.
        self._cancel_key = b""
        self._statements: dict[tuple[str, tuple[int, ...]], str] = {}

    def login(self, user: str = "app", password: str = PASSWORD, database: str = "shop",
              version: int = pg.PROTOCOL_3_0, options: dict[str, str] | None = None) -> None:
        self.wire.write(pg.startup({"user": user, "database": database, **(options or {})}, version))
        request = self._authentication_request()
        self.login_method = int.from_bytes(request[:4])
        if self.login_method == CLEARTEXT:
            self.wire.write(pg.frame("p", pg.strings(password)))
        elif self.login_method == MD5:
            stored = hashlib.md5((password + user).encode()).hexdigest()
            self.wire.write(pg.frame("p", pg.strings("md5" + hashlib.md5(stored.encode() + request[4:]).hexdigest())))
        elif self.login_method == SASL:
            self._scram(password)
        if self.login_method:
            self._authentication_request()
        while (message := self._read_or_raise()).kind != "Z":
            self.greeting.append(message)
        self._cancel_key = dict(self.greeting)["K"]
        self.connection_id = int.from_bytes(self._cancel_key[:4])

    def _read_or_raise(self) -> pg.Message:
        message = self.read_message()
        if message.kind == "E":
            raise pg.error_of(message.body)
        return message

    def _authentication_request(self) -> bytes:
        while (message := self._read_or_raise()).kind != "R":
            self.greeting.append(message)
        return message.body

    def _scram(self, password: str) -> None:
        first = f"n=,r={secrets.token_hex(12)}"
        initial = f"n,,{first}".encode()
        self.wire.write(pg.frame("p", pg.strings("SCRAM-SHA-256") + len(initial).to_bytes(4) + initial))
        challenge = self._authentication_request()[4:].decode()
        nonce, salt, rounds = (part[2:] for part in challenge.split(","))
        salted = hashlib.pbkdf2_hmac("sha256", password.encode(), b64decode(salt), int(rounds))
        key, final = hmac.digest(salted, b"Client Key", "sha256"), f"c=biws,r={nonce}"
        signature = hmac.digest(hashlib.sha256(key).digest(), f"{first},{challenge},{final}".encode(), "sha256")
        proof = bytes(a ^ b for a, b in zip(key, signature))
        self.wire.write(pg.frame("p", f"{final},p=".encode() + b64encode(proof)))
        self._authentication_request()

    def read_message(self) -> pg.Message:
        header = self.wire.read(5)
        message = pg.Message(chr(header[0]), self.wire.read(int.from_bytes(header[1:]) - 4))
        if message.kind == "Z":
            self.status = message.body
        elif message.kind == "S":
            name, value, _ = message.body.split(b"\0")
            self.reported[name] = value
        return message

    def told(self) -> object:
        return self.status, dict(self.reported)

    def read_through(self, last_kinds: str = "Z") -> list[pg.Message]:
        messages = [self.read_message()]
        while messages[-1].kind not in last_kinds:
            messages.append(self.read_message())
        return messages

    def exchange(self, *messages: bytes, until: str = "Z") -> list[pg.Message]:
        """Sends the messages in one write, and reads through a reply of each kind in `until`, in turn."""
        self.wire.write(b"".join(messages))
        return [reply for kind in until for reply in self.read_through(kind)]

    def send_text(self, sql: str) -> None:
        self.wire.write(pg.query(sql))

    def send_prepared(self, sql: str, parameters: tuple[Parameter, ...]) -> None:
        types = tuple(value.type if isinstance(value, Typed) else 0 for value in parameters)
        if (sql, types) not in self._statements:
            name = f"statement_{len(self._statements)}"
            numbered = fill_placeholders(sql, [f"${n + 1}" for n in range(len(parameters))])
            self.wire.write(pg.parse(numbered, name, types if any(types) else ()) + pg.SYNC)
            self.receive_all()
            self._statements[sql, types] = name
        values = [value.data if isinstance(value, Typed) else value for value in parameters]
        self.wire.write(pg.bind(values, self._statements[sql, types]) + pg.describe_portal() + pg.execute() + pg.SYNC)

    def receive_all(self) -> list[Result]:
        results, current = [], Result()
        for kind, body in self.read_through("ZE"):
            if kind == "T":
                current.columns = pg.columns_of(body)
            elif kind == "D":
                current.rows.append(pg.row_of(body))
            elif kind in "CI":
                count = body.rstrip(b"\0").rpartition(b" ")[2]
                current.affected = int(count) if count.isdigit() and not current.columns else 0
                results.append(current)
                current = Result()
            elif kind == "E":
                with suppress(ConnectionError):  # No ReadyForQuery follows a fatal error.
                    self.read_through()
                raise pg.error_of(body)
        return results

    def cancel(self) -> None:
        with closing(Wire(self.address)) as second, suppress(ConnectionError):
            second.write(pg.opening(pg.CANCEL_REQUEST, self._cancel_key))
            second.read(1)  # The server hangs up once it has passed the request on.
