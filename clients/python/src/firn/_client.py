import math
import ssl
from collections.abc import Callable, Sequence
from typing import NoReturn, Self
from uuid import UUID

from ._backend import Backend, Remote, Take
from ._eras import Eras
from ._formatted import AsyncFormatted, Formatted
from ._options import (
    Options,
    check_count,
    check_identities,
    check_name,
    check_seconds,
    check_servers,
    check_token,
    check_token_is_protected,
)


class _Source:
    """A client or one of its counters. Subclasses differ only in how they wait."""

    def __init__(self, backend: Backend, counter: str | None, take: Take | None) -> None:
        self._backend = backend
        self._counter = counter
        self._take = take  # None for no buffer

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a copy of a {type(self).__name__} would repeat its IDs; share this one, or make another")


class _BlockingSource(_Source):
    def next(self) -> int:
        """Returns one ID."""
        if self._take is None:
            return self.batch(1)[0]
        taken = self._take()
        return taken if isinstance(taken, int) else self._backend.wait(taken)

    def batch(self, count: int) -> list[int]:
        """Returns up to 1,000,000 IDs, fresh from the servers."""
        return self._backend.wait(self._backend.ids(self._counter, check_count(count)))


class _AsyncSource(_Source):
    async def next(self) -> int:
        """Returns one ID."""
        if self._take is None:
            return (await self.batch(1))[0]
        taken = self._take()
        return taken if isinstance(taken, int) else await self._backend.wait_async(taken)

    async def batch(self, count: int) -> list[int]:
        """Returns up to 1,000,000 IDs, fresh from the servers."""
        return await self._backend.wait_async(self._backend.ids(self._counter, check_count(count)))


class Counter(_BlockingSource):
    """A counter, from `Client.counter`."""


class AsyncCounter(_AsyncSource):
    """A counter, from `AsyncClient.counter`."""


class _Client(_Source):
    def __init__(
        self,
        servers: Sequence[str],
        *,
        identity: str | Sequence[str] | None = None,
        namespace: str | None = None,
        token: str | Callable[[], str] | None = None,
        tls: ssl.SSLContext | None = None,
        allow_plaintext_tokens: bool = False,
        timeout: float = 5.0,
        max_age: float = 1.0,
    ) -> None:
        """Checks the options. The first call connects.

        Args:
            servers: Up to 64 base URLs, such as "https://firn:8470".
            identity: The namespace identity that a server must have, or several whose IDs are known to be disjoint.
                Counters come only from the first. Without it the first reply decides, and a second identity stops
                the client for good.
            namespace: The default is each server's own.
            token: A bearer token, or a function that is asked for it before each request. Beyond loopback it needs
                https.
            tls: For a private authority or a client certificate.
            allow_plaintext_tokens: Sends the token over http to any server. Set it only where a service mesh
                encrypts the connections.
            timeout: The deadline of a call in seconds, retries included.
            max_age: How many seconds an ID may wait in the buffer.
        """
        options = Options(
            servers=check_servers(servers, tls=tls is not None),
            identities=check_identities(identity),
            namespace=None if namespace is None else check_name("namespace", namespace),
            token=check_token(token) if isinstance(token, str) else token,
            tls=tls,
            timeout=check_seconds("timeout", timeout),
        )
        if token is not None and allow_plaintext_tokens is not True:  # not "false", from a variable
            check_token_is_protected(options.servers)
        backend = Remote(options)
        super().__init__(backend, None, backend.buffer(None, check_seconds("max_age", max_age)))

    def close(self) -> None:
        """Closes the connections. Calls then fail with the code "closed"."""
        self._backend.close()

    def _open_counter(self, name: str, buffered: bool) -> tuple[Backend, str, Take | None]:
        name = check_name("counter", name)
        return self._backend, name, self._backend.buffer(name, math.inf) if buffered else None


class Client(_Client, _BlockingSource):
    """A client of the servers of one namespace, whose `next` takes from a buffer that refills in the background.

    A program needs only one, and need not close it. Threads may share it. A forked child starts afresh, and so does a
    process that sees that it was resumed from a snapshot.
    """

    def counter(self, name: str, *, buffered: bool = False) -> Counter:
        """Returns a counter, each call of which asks a server.

        A buffered one is faster, but its numbers are out of order between processes and those left at exit are lost,
        so a strict counter refuses it with the code "counter_strict".
        """
        return Counter(*self._open_counter(name, buffered))

    def formatted(self, name: str) -> Formatted:
        """Returns a counter that was created with a format, and so gives text such as ORD-20261229-0042."""
        return Formatted(self._backend, name)

    def uuid7(self) -> UUID:
        """Asks a server for a version 7 UUID."""
        return self.uuid7_batch(1)[0]

    def uuid7_batch(self, count: int) -> list[UUID]:
        """Returns up to 1,000,000 version 7 UUIDs."""
        texts = self._backend.wait(self._backend.texts("uuid7", check_count(count)))
        return list(map(UUID, texts))

    def ulid(self) -> str:
        """Asks a server for a ULID."""
        return self.ulid_batch(1)[0]

    def ulid_batch(self, count: int) -> list[str]:
        """Returns up to 1,000,000 ULIDs."""
        return self._backend.wait(self._backend.texts("ulid", check_count(count)))

    def eras(self) -> Eras:
        """Fetches the namespace's layouts, which tell the time in an ID. Fetch them again after a change of layout."""
        return self._backend.wait(self._backend.eras())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Client, _AsyncSource):
    """A `Client` for asyncio. Its I/O runs on threads, so it never blocks a loop and belongs to none."""

    def counter(self, name: str, *, buffered: bool = False) -> AsyncCounter:
        """See `Client.counter`."""
        return AsyncCounter(*self._open_counter(name, buffered))

    def formatted(self, name: str) -> AsyncFormatted:
        """See `Client.formatted`."""
        return AsyncFormatted(self._backend, name)

    async def uuid7(self) -> UUID:
        """See `Client.uuid7`."""
        return (await self.uuid7_batch(1))[0]

    async def uuid7_batch(self, count: int) -> list[UUID]:
        """See `Client.uuid7_batch`."""
        texts = await self._backend.wait_async(self._backend.texts("uuid7", check_count(count)))
        return list(map(UUID, texts))

    async def ulid(self) -> str:
        """See `Client.ulid`."""
        return (await self.ulid_batch(1))[0]

    async def ulid_batch(self, count: int) -> list[str]:
        """See `Client.ulid_batch`."""
        return await self._backend.wait_async(self._backend.texts("ulid", check_count(count)))

    async def eras(self) -> Eras:
        """See `Client.eras`."""
        return await self._backend.wait_async(self._backend.eras())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()
