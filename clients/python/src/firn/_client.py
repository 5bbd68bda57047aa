import math
import ssl
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from os import getpid
from time import monotonic
from typing import NoReturn, Self, TypeVar

from ._buffer import Buffer
from ._eras import Eras
from ._fleet import Fleet
from ._options import Options, check_count, check_identities, check_name, check_seconds, check_servers, check_token

T = TypeVar("T")


class _Link:
    """Leads a client and its counters to the fleet of the present process."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    @property
    def fleet(self) -> Fleet:
        if self._fleet.pid != getpid():
            self._fleet = self._fleet.after_fork()
        return self._fleet

    def submit(self, work: Callable[[Fleet, float], T]) -> Future[T]:
        """Runs work on another thread, so that nothing can hold the caller past the deadline."""
        fleet = self.fleet
        deadline = monotonic() + fleet.timeout
        return fleet.threads.submit(lambda: work(fleet, deadline))


class _Source:
    """Starts calls. Subclasses differ only in how they wait for them."""

    def __init__(self, link: _Link, counter: str | None, max_age: float | None) -> None:
        self._link = link
        self._counter = counter
        self._max_age = max_age  # None for no buffer
        self._buffer = Buffer(link.fleet, counter, max_age or 0)

    def _start_next(self) -> int | Future[int]:
        if self._max_age is None:
            return self._link.submit(lambda fleet, deadline: fleet.ids(self._counter, 1, deadline)[0])
        if self._buffer.fleet.pid != getpid():  # the parent hands out what the old buffer holds
            self._buffer = Buffer(self._link.fleet, self._counter, self._max_age)
        return self._buffer.take()

    def _start_batch(self, count: int) -> Future[list[int]]:
        check_count(count)

        def fetch(fleet: Fleet, deadline: float) -> list[int]:
            ids: list[int] = []
            while len(ids) < count:
                ids += fleet.ids(self._counter, count - len(ids), deadline)
            return ids

        return self._link.submit(fetch)

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a copy of a {type(self).__name__} would repeat its IDs; share this one, or make another")


class _BlockingSource(_Source):
    def next(self) -> int:
        """Returns one ID."""
        taken = self._start_next()
        return taken if isinstance(taken, int) else self._link.fleet.wait(taken)

    def batch(self, count: int) -> list[int]:
        """Returns up to 1,000,000 IDs, fresh from the servers."""
        return self._link.fleet.wait(self._start_batch(count))


class _AsyncSource(_Source):
    async def next(self) -> int:
        """Returns one ID."""
        taken = self._start_next()
        return taken if isinstance(taken, int) else await self._link.fleet.wait_async(taken)

    async def batch(self, count: int) -> list[int]:
        """Returns up to 1,000,000 IDs, fresh from the servers."""
        return await self._link.fleet.wait_async(self._start_batch(count))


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
        timeout: float = 5.0,
        max_age: float = 1.0,
    ) -> None:
        """Checks the options. The first call connects.

        Args:
            servers: Up to 64 base URLs, such as "http://firn:8470".
            identity: The namespace identity that a server must have, or several whose IDs are known to be disjoint.
                Counters come only from the first. Without it the first reply decides, and a second identity stops
                the client for good.
            namespace: The default is each server's own.
            token: A bearer token, or a function that is asked for it before each request.
            tls: For a private authority or a client certificate.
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
        super().__init__(_Link(Fleet(options)), None, check_seconds("max_age", max_age))

    def close(self) -> None:
        """Closes the connections. Calls then fail with the code "closed"."""
        self._link.fleet.close()


class Client(_Client, _BlockingSource):
    """A client of the servers of one namespace, whose `next` takes from a buffer that refills in the background.

    A program needs only one, and need not close it. Threads may share it, and a forked child starts afresh.
    """

    def counter(self, name: str, *, buffered: bool = False) -> Counter:
        """Returns a counter, each call of which asks a server.

        A buffered one is faster, but its numbers are out of order between processes and those left at exit are lost,
        so a strict counter refuses it with the code "counter_strict".
        """
        return Counter(self._link, check_name("counter", name), math.inf if buffered else None)

    def eras(self) -> Eras:
        """Fetches the namespace's layouts, which tell the time in an ID. Fetch them again after a change of layout."""
        return self._link.fleet.wait(self._link.submit(Fleet.eras))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Client, _AsyncSource):
    """A `Client` for asyncio. Its I/O runs on threads, so it never blocks a loop and belongs to none."""

    def counter(self, name: str, *, buffered: bool = False) -> AsyncCounter:
        """See `Client.counter`."""
        return AsyncCounter(self._link, check_name("counter", name), math.inf if buffered else None)

    async def eras(self) -> Eras:
        """See `Client.eras`."""
        return await self._link.fleet.wait_async(self._link.submit(Fleet.eras))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()
