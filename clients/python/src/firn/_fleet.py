import asyncio
import itertools
import os
import random
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from time import monotonic, sleep
from typing import Generic, Literal, TypeVar
from urllib.parse import urlencode

from ._eras import Era, Eras
from ._errors import FirnError
from ._options import Options, check_id, check_token
from ._server import Reply, Server
from ._threads import Threads

T = TypeVar("T")

_REST = 2.0  # how long a server that failed or was coasting is left alone
_PROBE = 0.1  # how long it then has to answer, while another is known to be well
_FIRST_PAUSE = 0.005
_LONGEST_PAUSE = 0.25


@dataclass
class _Order(Generic[T]):
    """What to ask a server for, and how to read its answer."""

    kind: Literal["ids", "counter", "layout"]
    path: str
    count: int
    read: Callable[[dict[str, object], int], T]
    buffered: bool = False  # the IDs are for a buffer, which a strict counter must not fill


@dataclass
class _Miss:
    """A failed try, after which another server may be asked."""

    error: FirnError
    refused: bool = False


class Fleet:
    """The servers of one namespace, as one process sees them. A call goes from one to the next until its deadline."""

    def __init__(self, options: Options) -> None:
        self.pid = os.getpid()
        self.timeout = options.timeout
        self.stopped: FirnError | None = None  # why no call will succeed again
        self.threads = Threads(64)
        self._options = options
        self._servers = [Server(url, options.tls) for url in options.servers]
        self._learnt: dict[str, str] = {}  # the first identity seen, set with one atomic setdefault
        self._turns = itertools.count(random.randrange(len(self._servers)))
        _fleets.add(self)

    def after_fork(self) -> "Fleet":
        """Returns a fleet that shares no lock or connection with the parent's."""
        fleet = Fleet(self._options)
        fleet.stopped, fleet._learnt = self.stopped, self._learnt
        return fleet

    def ids(self, counter: str | None, count: int, deadline: float, *, buffered: bool = False) -> list[int]:
        """Fetches from 1 to `count` IDs, from a counter if one is named."""
        if counter is None:
            return self._call(_Order("ids", "/v1/ids", count, _read_ids), deadline)
        return self._call(_Order("counter", f"/v1/counters/{counter}/ids", count, _read_ids, buffered), deadline)

    def eras(self, deadline: float) -> Eras:
        return self._call(_Order("layout", "/v1/layout", 0, _read_eras), deadline)

    def wait(self, future: Future[T]) -> T:
        try:
            return future.result(self.timeout)
        except TimeoutError:
            raise self._failure() from None
        finally:
            future.cancel()

    async def wait_async(self, future: Future[T]) -> T:
        try:
            async with asyncio.timeout(self.timeout):
                return await asyncio.wrap_future(future)
        except TimeoutError:
            raise self._failure() from None

    def check_running(self) -> None:
        if self.stopped:
            raise FirnError(self.stopped.code, self.stopped.message)

    def close(self) -> None:
        self.stopped = FirnError("closed", "the client is closed")
        for server in self._servers:
            server.close()

    def _call(self, order: _Order[T], deadline: float) -> T:
        patience = self.timeout / max(5, len(self._servers) + 1)
        pause = _FIRST_PAUSE
        while True:
            began = monotonic()
            if (result := self._round(order, patience, deadline)) is not None:
                return result
            now = monotonic()
            if now >= deadline or all(s.limited_until >= deadline or _is_stray(s) for s in self._servers):
                raise self._failure()
            if now - began >= patience:
                # Perhaps every server is merely slow, or its layout cannot make so many in time.
                patience *= 2
                order.count = (order.count + 3) // 4
            sleep(min(random.uniform(pause / 2, pause), deadline - now))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _round(self, order: _Order[T], patience: float, deadline: float) -> T | None:
        """Tries each server once, best first. It returns None if another round may help."""
        second_choice: T | None = None
        refusal: FirnError | None = None
        queue = self._ranked(order)
        for place, server in enumerate(queue, 1):
            self.check_running()
            if (now := monotonic()) >= deadline:
                break
            if now < server.limited_until or (second_choice is not None and now < server.rests_until):
                continue
            wait = min(patience, (deadline - now) / (1 if second_choice is None else 2))
            if server.error and any(not other.error for other in queue[place:]):
                wait = min(wait, _PROBE)
            outcome = self._attempt(server, order, wait)
            if isinstance(outcome, _Miss):
                # A try that the deadline cut short says less than the one before it.
                if not server.error or monotonic() < deadline:
                    server.error = outcome.error
                # This server may be a stray, or not have a new token yet, so the others are still asked.
                if outcome.refused:
                    refusal = refusal or outcome.error
            else:
                server.error = None
                if not server.coasting or order.kind != "ids":
                    return outcome
                second_choice = second_choice or outcome
            server.rests_until = monotonic() + _REST
        self.check_running()
        if second_choice is None and refusal:
            raise refusal
        return second_choice

    def _ranked(self, order: _Order[T]) -> list[Server]:
        """Healthy servers take turns, then come coasting ones, then those that failed."""
        now = monotonic()

        def rank(server: Server) -> int:
            # Only plain IDs try a rested server, since a lost reply leaves a gap in a counter.
            if order.kind == "ids" and now >= server.rests_until:
                return 0
            return 2 if server.error else int(server.coasting)

        first = next(self._turns) % len(self._servers)
        return sorted(self._servers[first:] + self._servers[:first], key=rank)

    def _attempt(self, server: Server, order: _Order[T], wait: float) -> T | _Miss:
        """Asks one server. It raises an error that no other server may be asked to overrule."""
        count = min(order.count, server.max_count)
        query = urlencode({k: v for k, v in (("count", count), ("namespace", self._options.namespace)) if v})
        token = self._options.token
        headers = {"Authorization": f"Bearer {check_token(token()) if callable(token) else token}"} if token else {}
        if order.buffered:
            headers["Firn-Buffered"] = "true"
        end = monotonic() + wait
        try:
            reply = server.request("GET" if order.kind == "layout" else "POST", f"{order.path}?{query}", headers, wait)
        except FirnError as error:
            return _Miss(error)

        if reply.status != 200:
            match reply.body:
                case {"error": {"limit": int(limit)}} if 1 <= limit < count:
                    # The limit is the server's largest reply or, with 429, a second's worth of the quota.
                    server.max_count = limit
                    if reply.status != 429:
                        return self._attempt(server, order, max(0.001, end - monotonic()))
            if reply.status == 409:
                raise _to_error(reply)  # a server that has not noticed a set-back would repeat numbers
            if reply.status == 429:
                server.limited_until = monotonic() + reply.retry_after
            return _Miss(_to_error(reply), refused=reply.status < 500 and reply.status != 429)
        if wrong := self._check_identity(reply.identity, order):
            return _Miss(wrong)
        if order.buffered and reply.strict:
            # The server would have refused, had a proxy not dropped the request's header.
            raise FirnError("counter_strict", "the counter is strict, so its numbers may not be buffered")
        server.coasting = reply.coasting
        try:
            return order.read(reply.body, count)
        except (ValueError, TypeError, KeyError) as error:
            return _Miss(FirnError("bad_reply", f"cannot read the reply: {error}"))

    def _check_identity(self, got: str, order: _Order[T]) -> FirnError | None:
        if not got:
            return FirnError("bad_reply", "the reply names no namespace identity; is this a Firn server?")
        wanted = self._options.identities or [self._learnt.setdefault("identity", got)]
        if order.kind == "counter":
            wanted = wanted[:1]  # regions keep their IDs apart by worker, but each would count from the same start
        if got in wanted:
            return None
        message = f"a server has the namespace identity {got[:64]!r}, not {' or '.join(wanted)}"
        if not self._options.identities:
            message += ", so their IDs can collide; set identity to the right one"
            self.stopped = self.stopped or FirnError("identity_mismatch", message)
            self.check_running()
        return FirnError("identity_mismatch", message)

    def _failure(self) -> FirnError:
        """Sums up why no server answered, under the most telling code."""
        reasons = "; ".join(f"{server.name}: {server.error or 'not finished'}" for server in self._servers)
        message = f"no server could serve the call within {self.timeout:g} s ({reasons})"
        for server in self._servers:
            if (error := server.error) and error.code not in ("unavailable", "identity_mismatch"):
                return FirnError(error.code, message, error.retry_after)
        return FirnError("identity_mismatch" if all(map(_is_stray, self._servers)) else "unavailable", message)


def _is_stray(server: Server) -> bool:
    return (error := server.error) is not None and error.code == "identity_mismatch"


def _read_ids(body: dict[str, object], count: int) -> list[int]:
    texts = body.get("ids")
    if not isinstance(texts, list) or len(texts) != count:
        raise ValueError(f"it does not hold {count} IDs")
    ids = [int(text, 10) for text in texts]  # with a base, int takes only text
    check_id(min(ids))
    check_id(max(ids))
    return ids


def _read_eras(body: dict[str, object], _count: int) -> Eras:
    # A reply that lists no eras describes just one.
    eras = body.get("eras", [{"floor": body.get("floor", "0"), "layout": body.get("spec")}])
    if not isinstance(eras, list):
        raise ValueError("it lists no eras")
    return Eras(Era(int(era["floor"]), str(era["layout"])) for era in eras)


def _to_error(reply: Reply) -> FirnError:
    code, message = "unavailable" if reply.status >= 500 else "bad_reply", f"HTTP status {reply.status}"
    match reply.body:
        case {"error": {"code": str(sent_code), "message": str(sent_message)}}:
            code, message = sent_code, sent_message
    return FirnError("rate_limited", message, reply.retry_after) if reply.status == 429 else FirnError(code, message)


# Every call compares process IDs, because a server such as uWSGI forks without running Python's hooks. The hook
# covers a child that has the number of an ancestor.
_fleets: weakref.WeakSet[Fleet] = weakref.WeakSet()


def _disown_fleets() -> None:
    for fleet in _fleets:
        fleet.pid = -1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_fleets)
