"""Clients for tests, which need no server."""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from typing import TypeVar

from ._backend import Take
from ._client import AsyncClient, Client, _Source
from ._eras import Eras
from ._errors import FirnError
from ._options import MAX_ID, check_id, check_name
from ._order import Document, TextKind

T = TypeVar("T")

# Odd and above 2**53, so that code which passes an ID through a float fails at once, as it would in production.
_FIRST_ID = 100_000_000_000_000_001
_LAYOUT = "time=41,worker=10,sequence=12,tick=1ms,epoch=2026-01-01T00:00:00Z"
# Both hold the time 2026-01-01T00:00:00Z.
_TEXT_FORMS = {"uuid7": "019b76da-a800-7000-8000-{:012}", "ulid": "01KDVDNA00{:016}"}


class _Memory:
    """A backend that counts. Its futures are done at once."""

    def __init__(self, counters: Mapping[str, int]) -> None:
        self.failure: str | None = None  # the code with which calls fail
        self._closed = False
        self._lock = threading.Lock()
        self._next = {("snowflake", ""): _FIRST_ID}
        for name, start in counters.items():
            self._next["counter", check_name("counter", name).lower()] = check_id(start)

    def buffer(self, counter: str | None, max_age: float) -> Take:
        return lambda: self.ids(counter, 1).result()[0]

    def ids(self, counter: str | None, count: int) -> Future[list[int]]:
        series = ("snowflake", "") if counter is None else ("counter", counter.lower())
        return _done(list(self._take(series, count)))

    def formatted(self, counter: str, document: Document, count: int) -> Future[list[str]]:
        series = f"{counter.lower()}-{document.scope}" if document.scope else counter.lower()
        return _done([f"{series}-{number}" for number in self._take(("formatted", series), count)])

    def texts(self, kind: TextKind, count: int) -> Future[list[str]]:
        return _done([_TEXT_FORMS[kind].format(number) for number in self._take((kind, ""), count)])

    def eras(self) -> Future[Eras]:
        self._check_working()
        return _done(Eras([(0, _LAYOUT)]))

    def wait(self, future: Future[T]) -> T:
        return future.result()

    async def wait_async(self, future: Future[T]) -> T:
        return future.result()

    def close(self) -> None:
        self._closed = True

    def _take(self, series: tuple[str, str], count: int) -> range:
        self._check_working()
        with self._lock:
            first = self._next.get(series, 1)
            if first + count - 1 > MAX_ID:
                raise FirnError("counter_exhausted", f"the counter has reached {MAX_ID}")
            self._next[series] = first + count
        return range(first, first + count)

    def _check_working(self) -> None:
        if self._closed:
            raise FirnError("closed", "the client is closed")
        if self.failure is not None:
            raise FirnError(self.failure, f"the fake client was told to fail with {self.failure}")


def _done(value: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(value)
    return future


class _Fake(_Source):
    def __init__(self, *, counters: Mapping[str, int] | None = None) -> None:
        """`counters` gives the first numbers of those that do not start at 1."""
        self._memory = _Memory(counters or {})
        _Source.__init__(self, self._memory, None, None)

    def fail(self, code: str | None = "unavailable") -> None:
        """Makes every call raise a FirnError with this code, until `fail(None)`."""
        self._memory.failure = code


class FakeClient(_Fake, Client):
    """A `Client` for tests. Every one issues the same IDs, from 100000000000000001, so keep it out of production."""


class FakeAsyncClient(_Fake, AsyncClient):
    """A `FakeClient` for asyncio."""
