"""Usage: python3 firn_client.py COUNT URL..."""

import http.client
import json
import os
import random
import sys
import threading
import time
import urllib.error
import urllib.request
import weakref

_clients = weakref.WeakSet()


def _after_fork():
    # A child that kept the buffer would hand out the same IDs as its parent.
    for client in _clients:
        client._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class FirnError(Exception):
    """No ID could be had."""


class Client:
    """Hands out IDs from batches. Safe across threads and forks."""

    def __init__(self, urls, token=None, batch_size=100, max_age=1.0):
        self._urls = [url.rstrip("/") for url in urls]
        self._turn = random.randrange(len(self._urls))
        # Checked here, because http.client's own error would quote the token.
        token = (token or "").strip()
        if not all("!" <= c <= "~" for c in token):
            raise ValueError("the token must be one word of printable ASCII")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._batch_size = batch_size
        self._max_age = max_age
        self._identities = set()
        self._reset()
        _clients.add(self)

    def _reset(self):
        self._lock = threading.Lock()  # the parent's may be held at the fork
        self._pid = os.getpid()
        self._ids = []
        self._expires = 0.0

    def __reduce__(self):
        raise TypeError("a copy of a Client would repeat its IDs; make a new one")

    def next(self) -> int:
        with self._lock:
            # Servers written in C can fork without running Python's hooks. Old
            # IDs are dropped, so that IDs stay roughly in time order.
            if self._pid != os.getpid() or time.monotonic() > self._expires:
                self._pid, self._ids = os.getpid(), []
            if not self._ids:
                self._ids = self._fetch()[::-1]
                self._expires = time.monotonic() + self._max_age
            return int(self._ids.pop())

    def _fetch(self):
        for pause in (0, 0.2, 0.4):
            time.sleep(pause)
            for _ in self._urls:
                try:
                    return self._ask(self._urls[self._turn])
                except urllib.error.HTTPError as error:
                    failure = error.read().decode(errors="replace")
                    if error.code < 500:  # another server would refuse too
                        raise FirnError(failure) from None
                except (OSError, http.client.HTTPException) as error:
                    failure = error
                self._turn = (self._turn + 1) % len(self._urls)
        raise FirnError(f"no server can issue IDs: {failure}")

    def _ask(self, url):
        request = urllib.request.Request(f"{url}/v1/ids?count={self._batch_size}", method="POST", headers=self._headers)
        with urllib.request.urlopen(request, timeout=3) as reply:
            self._identities.add(reply.headers["Firn-Namespace-Identity"])
            if len(self._identities) > 1:
                raise FirnError("the servers have different namespace identities, so their IDs can collide")
            return json.load(reply)["ids"]


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    firn = Client(sys.argv[2:], token=os.environ.get("FIRN_TOKEN"))
    for _ in range(int(sys.argv[1])):
        print(firn.next())
