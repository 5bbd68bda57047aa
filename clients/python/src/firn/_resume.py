"""Tells when this process was resumed from a VM snapshot or a checkpoint, so that a twin may hold the same IDs."""

import mmap
from time import monotonic, time

_LEAP = 0.05  # the least change between the two clocks that counts as a resume


def map_word(path: str, offset: int, size: int) -> memoryview | None:
    """Returns bytes of a device that follow the kernel's writes, or None if it cannot be mapped."""
    try:
        with open(path, "rb") as device:
            page = mmap.mmap(device.fileno(), mmap.PAGESIZE, access=mmap.ACCESS_READ)
    except OSError:
        return None
    return memoryview(page)[offset : offset + size]


# Where the hypervisor counts a VM's restores, Linux shows the count in one of these.
# 104 is the offset of vm_generation_counter in struct vmclock_abi.
_generations = [word for word in (map_word("/dev/vmclock0", 104, 8), map_word("/dev/sysgenid", 0, 4)) if word]


class Mark:
    """A moment in the life of this process."""

    def __init__(self) -> None:
        self._offset = time() - monotonic()
        self._generation = b"".join(_generations)

    def resumed(self, now: float) -> bool:
        """Tells whether the process may have been resumed since. `now` is a fresh reading of the monotonic clock.

        After a restore the wall clock is corrected, while the monotonic one goes on from where it stopped.
        """
        return abs(time() - now - self._offset) > _LEAP or b"".join(_generations) != self._generation
