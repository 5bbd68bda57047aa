import datetime
from concurrent.futures import Future

from ._backend import Backend
from ._options import check_count, check_name
from ._order import Document

_MAX_BATCH = 1000


class _Formatted:
    def __init__(self, backend: Backend, name: str) -> None:
        self._backend = backend
        self._name = check_name("counter", name)

    def _start(self, count: int, scope: str, date: datetime.date | None) -> Future[list[str]]:
        if not isinstance(scope, str):
            raise TypeError(f"a scope must be a str, not {type(scope).__name__}")
        return self._backend.formatted(self._name, Document(scope, date), check_count(count, _MAX_BATCH))


class Formatted(_Formatted):
    """A counter with a format, from `Client.formatted`. Each call asks a server, which dates the number."""

    def next(self, *, scope: str = "", date: datetime.date | None = None) -> str:
        """Returns a number such as ORD-20261229-0042.

        Args:
            scope: The text for the format's {scope}, which has a series of its own.
            date: That of a late document. The default is today, in the counter's time zone.
        """
        return self.batch(1, scope=scope, date=date)[0]

    def batch(self, count: int, *, scope: str = "", date: datetime.date | None = None) -> list[str]:
        """Returns up to 1,000 numbers."""
        return self._backend.wait(self._start(count, scope, date))


class AsyncFormatted(_Formatted):
    """A counter with a format, from `AsyncClient.formatted`."""

    async def next(self, *, scope: str = "", date: datetime.date | None = None) -> str:
        """See `Formatted.next`."""
        return (await self.batch(1, scope=scope, date=date))[0]

    async def batch(self, count: int, *, scope: str = "", date: datetime.date | None = None) -> list[str]:
        """See `Formatted.batch`."""
        return await self._backend.wait_async(self._start(count, scope, date))
