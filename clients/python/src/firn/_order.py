"""What to ask a server for, and how to read its answer."""

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, Literal, TypeVar
from urllib.parse import quote

from ._eras import Era, Eras
from ._options import check_id

T = TypeVar("T")
TextKind = Literal["uuid7", "ulid"]

_TEXT_FORMS = {
    "uuid7": re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}"),
    "ulid": re.compile(r"[0-7][0-9A-HJKMNP-TV-Z]{25}"),
}


@dataclass(frozen=True)
class Document:
    """What a formatted number is for."""

    scope: str
    date: datetime.date | None


@dataclass
class Order(Generic[T]):
    kind: Literal["snowflake", "counter", "text", "layout"]
    path: str
    count: int
    read: Callable[[dict[str, object], int], T]  # takes the reply, and the count that was asked for
    query: dict[str, str] = field(default_factory=dict)
    affinity: str = ""  # orders with the same affinity prefer the same server
    buffered: bool = False  # the IDs are for a buffer, which a strict counter must not fill


def ids_order(counter: str | None, count: int, *, buffered: bool = False) -> Order[list[int]]:
    """Asks for 1 to `count` IDs, from a counter if one is named."""
    if counter is None:
        return Order("snowflake", "/v1/ids", count, _read_ids)
    path = f"/v1/counters/{quote(counter, safe=':')}/ids"
    return Order("counter", path, count, _read_ids, affinity=counter.lower(), buffered=buffered)


def formatted_order(counter: str, document: Document, count: int) -> Order[list[str]]:
    path = f"/v1/counters/{quote(counter, safe=':')}/numbers"
    query = {"scope": document.scope, "date": document.date.isoformat() if document.date else ""}
    # Each scope is a series of its own, so different scopes need not meet at one server.
    return Order("counter", path, count, _read_numbers, query, affinity=counter.lower() + document.scope)


def texts_order(kind: TextKind, count: int) -> Order[list[str]]:
    return Order("text", "/v1/ids", count, partial(_read_texts, kind), {"kind": kind})


def eras_order() -> Order[Eras]:
    return Order("layout", "/v1/layout", 0, _read_eras)


def _read_strings(items: object, count: int) -> list[str]:
    if not isinstance(items, list) or len(items) != count or not all(isinstance(item, str) for item in items):
        raise ValueError(f"it does not hold {count} IDs")
    return items


def _read_ids(body: dict[str, object], count: int) -> list[int]:
    ids = list(map(int, _read_strings(body.get("ids"), count)))
    check_id(min(ids))
    check_id(max(ids))
    return ids


def _read_numbers(body: dict[str, object], count: int) -> list[str]:
    return _read_strings(body.get("numbers"), count)


def _read_texts(kind: TextKind, body: dict[str, object], count: int) -> list[str]:
    texts = _read_strings(body.get("ids"), count)
    if not all(map(_TEXT_FORMS[kind].fullmatch, texts)):
        raise ValueError(f"it holds an ID that is not a {kind}")
    return texts


def _read_eras(body: dict[str, object], _count: int) -> Eras:
    eras = body.get("eras")
    if not isinstance(eras, list):
        raise ValueError("it lists no eras")
    return Eras(Era(int(era["floor"]), str(era["layout"])) for era in eras)
