import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from typing import NamedTuple

from ._options import check_id, trim

_SPEC = re.compile(
    r"time=(\d\d?),(?:worker|sequence)=(\d\d?),(?:worker|sequence)=(\d\d?),tick=([1-9]\d{0,7})ms,epoch=(\d{4}-\S+Z)"
)
_EXAMPLE = "time=41,worker=10,sequence=12,tick=1ms,epoch=2026-01-01T00:00:00Z"


class Era(NamedTuple):
    """A layout, as `firn layout show` spells it, and the ID above which it applies."""

    floor: int
    layout: str


@dataclass(frozen=True)
class _Layout:
    time_bits: int
    shift: int
    tick: timedelta
    epoch: datetime


class Eras:
    """The layouts that a namespace has had, oldest first, as `GET /v1/layout` lists them."""

    def __init__(self, eras: Iterable[tuple[int, str]]) -> None:
        self._eras = [(check_id(floor), _parse(layout)) for floor, layout in eras]
        if not self._eras:
            raise ValueError("there must be at least one era")
        if any(newer < older for (older, _), (newer, _) in pairwise(self._eras)):
            raise ValueError("the eras must be listed oldest first, with rising floors")

    def time_of(self, id: int) -> datetime:
        """Returns the start of the tick in which an ID was made, in UTC."""
        check_id(id)
        layout = next((layout for floor, layout in reversed(self._eras) if floor < id), None)
        if layout is None:
            raise ValueError(f"ID {id} is not above the floor of any era")
        ticks = id >> layout.shift
        if ticks >> layout.time_bits or ticks > (datetime.max - layout.epoch.replace(tzinfo=None)) // layout.tick:
            raise ValueError(f"ID {id} is too large for its layout")
        return layout.epoch + ticks * layout.tick


def _parse(layout: str) -> _Layout:
    if not (match := _SPEC.fullmatch(trim(layout))):
        raise ValueError(f"a layout is spelt like {_EXAMPLE}, not {layout[:128]!r}")
    time_bits, high, low, tick = map(int, match.groups()[:4])
    return _Layout(time_bits, high + low, timedelta(milliseconds=tick), datetime.fromisoformat(match[5]))
