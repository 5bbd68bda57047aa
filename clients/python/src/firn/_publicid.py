import hmac
import os
import re
from typing import Self

from ._aes import Aes256
from ._errors import FirnError
from ._options import MAX_ID, check_id, trim

_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"
_TO_BASE_32 = str.maketrans(_ALPHABET, "0123456789abcdefghijklmnopqrstuv")
_BODY = re.compile(f"[{_ALPHABET}][0-7][{_ALPHABET}]{{25}}")  # the key's number, then 128 bits
_ENTRY = re.compile(r"""["']*\s*([0-9]{1,8})\s*:\s*([0-9a-fA-F]{64})\s*["']*""")
_MAX_KEY_BYTES = 1 << 20
_ADVICE = "make one with `firn public keygen`"


class Keys:
    """Numbered secrets for public IDs. The first encodes, and all of them decode."""

    def __init__(self, text: str) -> None:
        """Reads keys separated by newlines or commas, in which # starts a comment."""
        if len(text) > _MAX_KEY_BYTES:
            raise FirnError("bad_key", f"the keys are over the limit of {_MAX_KEY_BYTES} bytes")
        self._secrets: dict[int, bytes] = {}
        for entry in filter(None, map(trim, re.split(r"#[^\r\n]*|[\r\n,]", text))):
            if fault := self._add(entry):
                raise FirnError("bad_key", f"entry {len(self._secrets) + 1} of the keys {fault}")
        if not self._secrets:
            raise FirnError("bad_key", f"there is no key; {_ADVICE}")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Reads a key file, saved as UTF-8 or UTF-16."""
        name = os.fspath(path)
        if not os.path.dirname(name) and re.search(r"[0-9a-fA-F]{32}", name):
            raise FirnError("bad_key", "a key was given where the name of a key file belongs")
        with open(name, "rb") as file:
            data = file.read(_MAX_KEY_BYTES + 1)
        if len(data) > _MAX_KEY_BYTES:
            raise FirnError("bad_key", f"{name} is over the limit of {_MAX_KEY_BYTES} bytes")
        encoding = "utf-8"
        if data[:1] == b"\xff" or data[1:2] == b"\0":
            encoding = "utf-16-le"
        elif data[:1] in (b"\xfe", b"\0"):
            encoding = "utf-16-be"
        return cls(data.decode(encoding, "replace"))

    def __repr__(self) -> str:
        return f"<firn.Keys {list(self._secrets)}>"

    def _add(self, entry: str) -> str | None:
        """Returns what is wrong with the entry, if anything, without quoting it."""
        match = _ENTRY.fullmatch(entry)
        if not match or (number := int(match[1])) >= len(_ALPHABET):
            return f"is not a number from 0 to 31, a colon and 64 hexadecimal digits; {_ADVICE}"
        secret = bytes.fromhex(match[2])
        steps = {(secret[i - 1] - byte) % 256 for i, byte in enumerate(secret)}
        if len(set(secret)) < 17 or len(steps) < 17 or secret.isascii():
            return f"is weak: its secret is a pattern or text, not random; {_ADVICE}"
        if number in self._secrets:
            return f"repeats the number {number}; give each key its own"
        if secret in self._secrets.values():
            return f"repeats a secret; {_ADVICE}"
        self._secrets[number] = secret
        return None


class PublicIds:
    """Converts the IDs of one type of thing to and from a form such as ord_146bazsg62s6y7hngyw502s2yp1."""

    def __init__(self, prefix: str, keys: Keys) -> None:
        name = prefix.removesuffix("_")
        if not re.fullmatch(r"[a-z]([a-z0-9_]{0,30}[a-z0-9])?", name):
            raise ValueError(f"a prefix is 1 to 32 of a-z, 0-9 and inner '_', starting with a letter: {prefix[:64]!r}")
        self._start = f"{name}_"
        self._ciphers = {
            _ALPHABET[number]: Aes256(_hkdf(secret, f"firn/publicid/v1/{number}/{name}"))
            for number, secret in keys._secrets.items()
        }
        self._current = next(iter(self._ciphers))

    def encode(self, id: int) -> str:
        sealed = self._ciphers[self._current].encrypt(check_id(id) << 64)
        return self._start + self._current + "".join([_ALPHABET[sealed >> shift & 31] for shift in range(125, -1, -5)])

    def decode(self, text: str) -> int:
        """Every refusal has the code "invalid_public_id". Answer it as you would an ID that does not exist."""
        body = text[len(self._start) :]
        if not text.startswith(self._start) or not _BODY.fullmatch(body):
            fault = f"is not {self._start} and the 27 characters of a public ID"
        elif not (cipher := self._ciphers.get(body[0])):
            fault = "names a key that is not loaded"
        else:
            id, check = divmod(cipher.decrypt(int(body[1:].translate(_TO_BASE_32), 32)), 1 << 64)
            if check == 0 and id <= MAX_ID:
                return id
            fault = "was changed, or made with another secret"
        raise FirnError("invalid_public_id", f"{text[:64]!r} {fault}")


def _hkdf(secret: bytes, info: str) -> bytes:
    """RFC 5869 with SHA-256 and no salt, for one block of output."""
    return hmac.digest(hmac.digest(b"", secret, "sha256"), info.encode() + b"\x01", "sha256")
