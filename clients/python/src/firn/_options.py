"""Checks of what callers pass in."""

import re
import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from ipaddress import ip_address
from urllib.parse import SplitResult, urlsplit

MAX_ID = 2**63 - 1
_MAX_SERVERS = 64
_MAX_SECONDS = 3600
_MAX_BATCH = 1_000_000


@dataclass(frozen=True)
class Options:
    servers: list[SplitResult]
    identities: list[str]
    namespace: str | None
    token: str | Callable[[], str] | None = field(repr=False)
    tls: ssl.SSLContext | None
    timeout: float


def trim(text: str) -> str:
    return text.replace("\ufeff", "").strip()


def check_servers(servers: Sequence[str], *, tls: bool) -> list[SplitResult]:
    if isinstance(servers, str) or not 1 <= len(servers) <= _MAX_SERVERS:
        raise ValueError(f"servers must be a list of 1 to {_MAX_SERVERS} URLs")
    urls = []
    for place, text in enumerate(map(trim, servers), 1):
        # The text is not quoted, because it may hold a password.
        if not re.fullmatch(r"https?://([\w.-]+|\[[\da-f:.]+\])(:\d+)?(/[\w./~%-]*)?", text, re.ASCII | re.IGNORECASE):
            raise ValueError(f"server {place} must be a URL such as http://firn:8470, with no user or query")
        url = urlsplit(text.rstrip("/"))
        if url.port == 0:  # urlsplit refuses one that is too high
            raise ValueError(f"server {place} has the port 0")
        if tls and url.scheme != "https":
            raise ValueError(f"tls is set, so {text} must start with https://")
        urls.append(url)
    return urls


def check_identities(identity: str | Sequence[str] | None) -> list[str]:
    if identity is None:
        return []
    identities = [trim(text).lower() for text in ([identity] if isinstance(identity, str) else identity)]
    # An empty variable must not quietly turn the pin off.
    if not identities or "" in identities:
        raise ValueError("identity is empty; `firn layout show` prints it")
    return identities


def check_token(token: str) -> str:
    token = trim(token)
    if not re.fullmatch(r"[!-~]{1,4096}", token):
        raise ValueError("the token must be one word of 1 to 4096 printable ASCII characters")
    return token


def check_token_is_protected(servers: list[SplitResult]) -> None:
    for url in servers:
        if url.scheme != "https" and not _is_loopback(url.hostname or ""):
            raise ValueError(
                f"the token would travel without TLS to {url.geturl()}; "
                "use https://, or set allow_plaintext_tokens if a service mesh encrypts the connection"
            )


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_name(kind: str, name: str) -> str:
    name = trim(name)
    if not re.fullmatch(r"[\w.:/@{}-]{1,256}", name, re.ASCII):
        raise ValueError(f"a {kind} name is 1 to 256 letters, digits and any of _-.:/@{{}}, not {name[:64]!r}")
    return name


def check_seconds(name: str, seconds: float) -> float:
    if not 0.001 <= seconds <= _MAX_SECONDS:
        raise ValueError(f"{name} must be from 0.001 to {_MAX_SECONDS} seconds, not {seconds}")
    return seconds


def check_count(count: int, most: int = _MAX_BATCH) -> int:
    if not isinstance(count, int) or not 0 <= count <= most:
        raise ValueError(f"count must be a whole number from 0 to {most}, not {count!r}")
    return count


def check_id(id: int) -> int:
    if not isinstance(id, int):
        raise TypeError(f"an ID must be an int, not {type(id).__name__}")
    if not 0 <= id <= MAX_ID:
        raise ValueError(f"an ID is from 0 to {MAX_ID}, not {id}")
    return id
