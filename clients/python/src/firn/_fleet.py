import hashlib
import itertools
import os
import random
import weakref
from dataclasses import dataclass
from functools import partial
from time import monotonic, sleep
from typing import TypeVar
from urllib.parse import urlencode

from ._errors import FirnError
from ._options import Options, check_token
from ._order import Order, ids_order
from ._server import Reply, Server
from ._threads import Threads

T = TypeVar("T")

_REST = 2.0  # how long a server that failed or was coasting is left alone
_PROBE = 0.1  # how long it then has to answer, while another is known to be well
_FIRST_PAUSE = 0.005
_LONGEST_PAUSE = 0.25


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
        # Sorted, so that every client lists them in one order.
        urls = sorted(options.servers, key=lambda url: url.netloc.lower())
        self._servers = [Server(url, options.tls) for url in urls]
        self._learnt: dict[str, str] = {}  # the first identity seen, set with one atomic setdefault
        self._turns = itertools.count(random.randrange(len(self._servers)))
        _fleets.add(self)

    def after_fork(self) -> "Fleet":
        """Returns a fleet that shares no lock or connection with the parent's."""
        fleet = Fleet(self._options)
        fleet.stopped, fleet._learnt = self.stopped, self._learnt
        return fleet

    def check_running(self) -> None:
        if self.stopped:
            raise FirnError(self.stopped.code, self.stopped.message)

    def close(self) -> None:
        self.stopped = FirnError("closed", "the client is closed")
        for server in self._servers:
            server.close()

    def call(self, order: Order[T], deadline: float) -> T:
        """Returns the first good answer."""
        patience = self.timeout / max(5, len(self._servers) + 1)
        if order.kind == "counter" and len(self._servers) > 1:
            self._probe_rested(patience)
        pause = _FIRST_PAUSE
        while True:
            began = monotonic()
            result = self._round(order, patience, deadline)
            if result is not None:
                return result
            now = monotonic()
            if now >= deadline or all(s.limited_until >= deadline or _is_stray(s) for s in self._servers):
                raise self.failure()
            if now - began >= patience:
                # Perhaps every server is merely slow, or its layout cannot make so many in time.
                patience *= 2
                order.count = (order.count + 3) // 4
            sleep(min(random.uniform(pause / 2, pause), deadline - now))
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _round(self, order: Order[T], patience: float, deadline: float) -> T | None:
        """Tries each server once, best first. It returns None if another round may help."""
        second_choice: T | None = None
        refusal: FirnError | None = None
        queue = self._ranked(order)
        for place, server in enumerate(queue, 1):
            self.check_running()
            now = monotonic()
            if now >= deadline:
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
                if not server.coasting or order.kind != "snowflake":
                    return outcome
                second_choice = second_choice or outcome
            server.rests_until = monotonic() + _REST
        self.check_running()
        if second_choice is None and refusal:
            raise refusal
        return second_choice

    def _ranked(self, order: Order[T]) -> list[Server]:
        """Healthy servers come first, then coasting ones, then those that failed."""
        now = monotonic()

        def rank(server: Server) -> int:
            # A counter does not try whether a server is back, since a lost reply leaves a gap. See _probe_rested.
            if order.kind != "counter" and now >= server.rests_until:
                return 0
            return 2 if server.error else int(server.coasting)

        if order.affinity:
            # Every client hashes alike, so the callers of a strict counter meet at one server and do not race.
            start = int.from_bytes(hashlib.sha256(order.affinity.encode()).digest()[:4])
        else:
            start = next(self._turns)
        first = start % len(self._servers)
        return sorted(self._servers[first:] + self._servers[:first], key=rank)

    def _probe_rested(self, patience: float) -> None:
        """Finds out in the background which servers are well again, so that a counter returns to its preferred one."""
        now = monotonic()
        for server in self._servers:
            if (server.error or server.coasting) and now >= max(server.rests_until, server.limited_until):
                server.rests_until = now + patience + _REST
                self.threads.submit(partial(self._probe, server, patience))

    def _probe(self, server: Server, patience: float) -> None:
        outcome = self._attempt(server, ids_order(None, 1), patience)
        if not isinstance(outcome, _Miss):
            server.error = None

    def _attempt(self, server: Server, order: Order[T], wait: float) -> T | _Miss:
        """Asks one server. It raises an error that no other server may be asked to overrule."""
        count = min(order.count, server.max_count)
        arguments = {"count": count, "namespace": self._options.namespace, **order.query}
        query = urlencode({name: value for name, value in arguments.items() if value})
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

    def _check_identity(self, got: str, order: Order[T]) -> FirnError | None:
        if order.kind == "text":
            return None  # UUIDs and ULIDs belong to no namespace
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

    def failure(self) -> FirnError:
        """Sums up why no server answered, under the most telling code."""
        reasons = "; ".join(f"{server.name}: {server.error or 'not finished'}" for server in self._servers)
        message = f"no server could serve the call within {self.timeout:g} s ({reasons})"
        for server in self._servers:
            if (error := server.error) and error.code not in ("unavailable", "identity_mismatch"):
                return FirnError(error.code, message, error.retry_after)
        return FirnError("identity_mismatch" if all(map(_is_stray, self._servers)) else "unavailable", message)


def _is_stray(server: Server) -> bool:
    return (error := server.error) is not None and error.code == "identity_mismatch"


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
