"""AES-256 on single blocks (FIPS 197), which the standard library lacks.

It looks secret bytes up in tables, so its time is not strictly constant. Each step works on the whole block through
`bytes.translate`, which is several times as fast as a loop over its bytes.
"""


def _powers() -> list[int]:
    """Returns the powers of 3, which are all the nonzero bytes of the cipher's field."""
    powers = [1]
    while len(powers) < 255:
        last = powers[-1]
        powers.append(last ^ (last << 1) ^ (0x11B if last & 0x80 else 0))
    return powers


_EXP = _powers()
_LOG = {power: exponent for exponent, power in enumerate(_EXP)}


def _substitute(byte: int) -> int:
    inverse = _EXP[-_LOG[byte]] if byte else 0
    spread = inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4
    return (spread ^ spread >> 8 ^ 0x63) & 0xFF


def _mixer(*factors: int) -> list[tuple[bytes, bytes]]:
    """For each factor: the order that rotates every column by the factor's place, and its multiplication table."""
    return [
        (
            bytes(i - i % 4 + (i + place) % 4 for i in range(16)),
            bytes(_EXP[(_LOG[byte] + _LOG[factor]) % 255] if byte else 0 for byte in range(256)),
        )
        for place, factor in enumerate(factors)
    ]


_SBOX = bytes(map(_substitute, range(256)))
_UNSBOX = bytes(map(_SBOX.index, range(256)))
_SHIFT = bytes((i + 4 * (i % 4)) % 16 for i in range(16))
_UNSHIFT = bytes(map(_SHIFT.index, range(16)))
_MIX = _mixer(2, 3, 1, 1)
_UNMIX = _mixer(14, 11, 13, 9)


def _substitute_and_shift(state: int, box: bytes, order: bytes) -> int:
    return int.from_bytes(order.translate(state.to_bytes(16).ljust(256)).translate(box))


def _mix_columns(state: int, mixer: list[tuple[bytes, bytes]]) -> int:
    table = state.to_bytes(16).ljust(256)
    mixed = 0
    for order, times in mixer:
        mixed ^= int.from_bytes(order.translate(table).translate(times))
    return mixed


class Aes256:
    """A block is a big-endian number of 128 bits."""

    def __init__(self, key: bytes) -> None:
        words = [int.from_bytes(key[i : i + 4]) for i in range(0, 32, 4)]
        for i in range(8, 60):
            word = words[-1]
            if i % 4 == 0:
                word = int.from_bytes(word.to_bytes(4).translate(_SBOX))
            if i % 8 == 0:
                word = (word << 8 & 0xFFFFFFFF | word >> 24) ^ 1 << (23 + i // 8)
            words.append(words[-8] ^ word)
        schedule = b"".join(word.to_bytes(4) for word in words)
        self._first, *self._middle, self._last = (int.from_bytes(schedule[i : i + 16]) for i in range(0, 240, 16))

    def encrypt(self, block: int) -> int:
        block ^= self._first
        for key in self._middle:
            block = _mix_columns(_substitute_and_shift(block, _SBOX, _SHIFT), _MIX) ^ key
        return _substitute_and_shift(block, _SBOX, _SHIFT) ^ self._last

    def decrypt(self, block: int) -> int:
        block = _substitute_and_shift(block ^ self._last, _UNSBOX, _UNSHIFT)
        for key in reversed(self._middle):
            block = _substitute_and_shift(_mix_columns(block ^ key, _UNMIX), _UNSBOX, _UNSHIFT)
        return block ^ self._first
