import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class Threads:
    """Runs jobs on up to `limit` threads. A ThreadPoolExecutor would make the process wait for them at exit."""

    def __init__(self, limit: int) -> None:
        self._free = limit
        self._jobs: deque[Callable[[], None]] = deque()
        self._lock = threading.Lock()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()

        def job() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(work())
                except Exception as error:
                    future.set_exception(error)

        with self._lock:
            if self._free:
                threading.Thread(target=self._run, name="firn", daemon=True).start()
                self._free -= 1
            self._jobs.append(job)
        return future

    def _run(self) -> None:
        while True:
            with self._lock:
                if not self._jobs:
                    self._free += 1
                    return
                job = self._jobs.popleft()
            job()
