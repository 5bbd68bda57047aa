import json
import re
import ssl
import weakref
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from time import monotonic
from urllib.parse import SplitResult

from ._errors import FirnError
from ._threads import Threads

_MAX_REPLY_BYTES = 1 << 20


@dataclass(frozen=True)
class Reply:
    status: int
    identity: str
    coasting: bool
    strict: bool
    retry_after: int
    body: dict[str, object]


class Server:
    """One server: its connections, and how it last behaved. Threads may race on the latter, which is only a hint."""

    def __init__(self, url: SplitResult, tls: ssl.SSLContext | None) -> None:
        self.name = url.geturl()
        self.error: FirnError | None = None  # why its last request failed
        self.coasting = False
        self.rests_until = 0.0  # when it is worth another try, after failing or coasting
        self.limited_until = 0.0  # when the wait that a 429 asked for ends
        self.max_count = 10_000
        self._url = url
        self._tls = (tls or ssl.create_default_context()) if url.scheme == "https" else None
        self._idle: deque[HTTPConnection] = deque()
        self._dialers = Threads(16)
        self.close = weakref.finalize(self, _close_all, self._idle)

    def request(self, method: str, path: str, headers: dict[str, str], patience: float) -> Reply:
        """Makes one request, and raises FirnError if no whole reply comes in time."""
        end = monotonic() + patience
        connection = None
        try:
            try:
                connection = self._idle.pop()
            except IndexError:
                # A socket's timeout does not cover looking up the name.
                connection = self._dialers.submit(lambda: self._connect(end)).result(patience)
            sock = connection.sock
            sock.settimeout(_left(end))
            connection.request(method, self._url.path + path, headers=headers)
            with connection.getresponse() as response:
                data = bytearray()
                while len(data) < _MAX_REPLY_BYTES and response.length != 0 and not response.isclosed():
                    sock.settimeout(_left(end))
                    data += response.read1(_MAX_REPLY_BYTES)
                whole = len(data) < _MAX_REPLY_BYTES and not response.will_close
        except (OSError, HTTPException, UnicodeError) as error:
            if connection:
                connection.close()
            _close_all(self._idle)  # the others have probably gone the same way
            silent = isinstance(error, TimeoutError)
            raise FirnError("unavailable", f"no reply in {patience:.3g} s" if silent else repr(error)) from None

        retry_after = response.getheader("Retry-After", "")
        body = _parse(data)
        reply = Reply(
            status=response.status,
            identity=response.getheader("Firn-Namespace-Identity") or str(body.get("identity", "")),
            coasting=response.getheader("Firn-Coasting") == "true",
            strict=response.getheader("Firn-Strict") == "true",
            retry_after=int(retry_after) if re.fullmatch(r"[0-9]{1,4}", retry_after) else 1,
            body=body,
        )
        # Behind a load balancer, only a new connection reaches another server.
        if whole and reply.status < 500 and not reply.coasting and self.close.alive:
            self._idle.append(connection)
        else:
            connection.close()
        return reply

    def _connect(self, end: float) -> HTTPConnection:
        if self._tls:
            connection: HTTPConnection = HTTPSConnection(self._url.netloc, timeout=_left(end), context=self._tls)
        else:
            connection = HTTPConnection(self._url.netloc, timeout=_left(end))
        connection.connect()
        return connection


def _left(end: float) -> float:
    if (left := end - monotonic()) <= 0:
        raise TimeoutError
    return left


def _close_all(idle: deque[HTTPConnection]) -> None:
    with suppress(IndexError):
        while True:
            idle.pop().close()


def _parse(data: bytearray) -> dict[str, object]:
    try:
        body = json.loads(data)
    except (ValueError, RecursionError):
        return {}  # a proxy's page, perhaps
    return body if isinstance(body, dict) else {}
