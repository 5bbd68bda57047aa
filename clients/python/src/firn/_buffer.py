import math
import threading
from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass
from time import monotonic

from ._errors import FirnError
from ._fleet import Fleet
from ._order import ids_order
from ._resume import Mark

_MAX_SIZE = 10_000
_BATCH_LIFE = 0.25  # how long a batch should last
_STEP = 4  # the most by which one batch differs in size from the last, as a factor
_WARM_LIVES = 10  # for how many lifetimes of an ID after the last call the buffer is kept fresh
_LINGER = 1.0  # how long the thread waits for more work when there is nothing to keep fresh


@dataclass(frozen=True, slots=True)
class _Batch:
    ids: list[int]  # the next one is the last
    expires: float
    # From before the request was sent. If the process is copied after that, both copies may get the same reply.
    requested: Mark


class Buffer:
    """Hands out fetched IDs one at a time. Its thread fetches more when half a batch is left or is about to expire."""

    def __init__(self, fleet: Fleet, counter: str | None, max_age: float) -> None:
        self.fleet = fleet
        self._counter = counter
        self._max_age = max_age
        self._lock = threading.Lock()
        self._wake = threading.Condition(self._lock)
        self._batches: deque[_Batch] = deque()
        self._waiters: deque[Future[int]] = deque()
        self._stock = 0
        self._size = 1
        self._running = False
        self._wanted = False  # a fetch is due or under way
        # A set-back that a refill met while nobody waited. The next server may not have noticed it, so a caller must.
        self._set_back: FirnError | None = None
        self._strict: FirnError | None = None  # a strict counter's refusal; asking again might cost it a number
        self._last_call = 0.0
        self._arrived = -math.inf
        self._used_since_arrival = 0

    def take(self) -> int | Future[int]:
        """Returns an ID, or a place in the queue for one."""
        if self.fleet.stopped:
            self.fleet.check_running()
        with self._lock:
            if self._strict:
                raise FirnError(self._strict.code, self._strict.message)
            if error := self._set_back:
                self._set_back = None
                raise error
            now = self._last_call = monotonic()
            while self._batches:
                batch = self._batches[0]
                if batch.ids and now < batch.expires and not batch.requested.resumed(now):
                    self._stock -= 1
                    self._used_since_arrival += 1
                    taken: int | Future[int] = batch.ids.pop()
                    break
                self._stock -= len(batch.ids)
                self._batches.popleft()
            else:
                taken = Future()
                self._waiters.append(taken)
            if 2 * self._stock <= self._size and not self._wanted:
                if not self._running:
                    threading.Thread(target=self._run, name="firn", daemon=True).start()
                self._running = self._wanted = True
                self._wake.notify()
            return taken

    def _run(self) -> None:
        expiring = False
        while size := self._await_demand(expiring):
            early_waiters = len(self._waiters)  # only this thread removes any
            requested = Mark()
            try:
                ids = self.fleet.call(ids_order(self._counter, size, buffered=True), monotonic() + self.fleet.timeout)
            except Exception as error:
                self._fail(error, early_waiters)
                expiring = False
            else:
                self._deliver(ids, requested)
                expiring = math.isfinite(self._max_age)

    def _await_demand(self, expiring: bool) -> int:
        """Returns how many IDs to fetch, or 0 when the thread is to end."""
        with self._lock:
            if not self._wake.wait_for(lambda: self._wanted, 0.75 * self._max_age if expiring else _LINGER):
                if not expiring or monotonic() - self._last_call >= _WARM_LIVES * self._max_age:
                    self._running = False
                    return 0
                self._wanted = True
            rate = self._used_since_arrival / max(monotonic() - self._arrived, 1e-6)
            demand = rate * min(_BATCH_LIFE, self._max_age / 4)
            size = max(min(demand, self._size * _STEP), self._size / _STEP, len(self._waiters))
            return min(math.ceil(size), _MAX_SIZE)

    def _deliver(self, ids: list[int], requested: Mark) -> None:
        ids.reverse()
        with self._lock:
            if requested.resumed(monotonic()):
                self._wanted = bool(self._waiters)
                return
            self._size = len(ids)
            self._arrived = monotonic()
            while ids and self._waiters:
                if (waiter := self._waiters.popleft()).set_running_or_notify_cancel():
                    waiter.set_result(ids.pop())
            self._used_since_arrival = self._size - len(ids)
            self._batches.append(_Batch(ids, self._arrived + self._max_age, requested))
            self._stock += len(ids)
            self._wanted = 2 * self._stock <= self._size

    def _fail(self, error: Exception, early_waiters: int) -> None:
        """Gives the error to those who were waiting when the fetch began.

        Later callers get a fetch of their own. This one may have spent its time while the process was frozen.
        """
        with self._lock:
            failing = early_waiters
            if isinstance(error, FirnError) and error.code == "counter_strict":
                self._strict = error
                failing = len(self._waiters)
            if isinstance(error, FirnError) and error.code == "store_set_back":
                self._set_back = None if self._waiters else error
                failing = len(self._waiters)
            for _ in range(failing):
                waiter = self._waiters.popleft()
                if waiter.set_running_or_notify_cancel():
                    waiter.set_exception(error)
            self._wanted = bool(self._waiters)
