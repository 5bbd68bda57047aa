"""Where a client's IDs come from."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from os import getpid
from time import monotonic
from typing import Protocol, TypeVar

from ._buffer import Buffer
from ._eras import Eras
from ._fleet import Fleet
from ._options import Options
from ._order import Document, Order, TextKind, eras_order, formatted_order, ids_order, texts_order

T = TypeVar("T")
Take = Callable[[], int | Future[int]]  # returns an ID, or a place in the queue for one


class Backend(Protocol):
    """The servers, or a fake. Calls return futures, so that both threads and asyncio can wait for them."""

    def buffer(self, counter: str | None, max_age: float) -> Take: ...
    def ids(self, counter: str | None, count: int) -> Future[list[int]]: ...
    def formatted(self, counter: str, document: Document, count: int) -> Future[list[str]]: ...
    def texts(self, kind: TextKind, count: int) -> Future[list[str]]: ...
    def eras(self) -> Future[Eras]: ...
    def wait(self, future: Future[T]) -> T: ...
    async def wait_async(self, future: Future[T]) -> T: ...
    def close(self) -> None: ...


class Remote:
    """The servers. It makes each request on another thread, so that nothing can hold the caller past the deadline."""

    def __init__(self, options: Options) -> None:
        self._last_fleet = Fleet(options)

    @property
    def _fleet(self) -> Fleet:
        """The fleet of the present process."""
        if self._last_fleet.pid != getpid():
            self._last_fleet = self._last_fleet.after_fork()
        return self._last_fleet

    def buffer(self, counter: str | None, max_age: float) -> Take:
        buffer = Buffer(self._fleet, counter, max_age)

        def take() -> int | Future[int]:
            nonlocal buffer
            if buffer.fleet.pid != getpid():  # the parent hands out what the old buffer holds
                buffer = Buffer(self._fleet, counter, max_age)
            return buffer.take()

        return take

    def ids(self, counter: str | None, count: int) -> Future[list[int]]:
        return self._gather(count, lambda missing: ids_order(counter, missing))

    def formatted(self, counter: str, document: Document, count: int) -> Future[list[str]]:
        return self._gather(count, lambda missing: formatted_order(counter, document, missing))

    def texts(self, kind: TextKind, count: int) -> Future[list[str]]:
        return self._gather(count, lambda missing: texts_order(kind, missing))

    def eras(self) -> Future[Eras]:
        fleet = self._fleet
        deadline = monotonic() + fleet.timeout
        return fleet.threads.submit(lambda: fleet.call(eras_order(), deadline))

    def wait(self, future: Future[T]) -> T:
        try:
            return future.result(self._fleet.timeout)
        except TimeoutError:
            raise self._fleet.failure() from None
        finally:
            future.cancel()

    async def wait_async(self, future: Future[T]) -> T:
        try:
            async with asyncio.timeout(self._fleet.timeout):
                return await asyncio.wrap_future(future)
        except TimeoutError:
            raise self._fleet.failure() from None

    def close(self) -> None:
        self._fleet.close()

    def _gather(self, count: int, order_for: Callable[[int], Order[list[T]]]) -> Future[list[T]]:
        """Fetches `count` items in as many requests as it takes, under one deadline."""
        fleet = self._fleet
        deadline = monotonic() + fleet.timeout

        def fetch() -> list[T]:
            items: list[T] = []
            while len(items) < count:
                part = fleet.call(order_for(count - len(items)), deadline)
                items.extend(part)
            return items

        return fleet.threads.submit(fetch)
