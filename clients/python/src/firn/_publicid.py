import codecs
import os
import re
from typing import TYPE_CHECKING, Self

from ._errors import FirnError
from ._options import MAX_ID, check_id, trim

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers import Cipher, modes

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
        """Reads a key file, saved as UTF-8, or as UTF-16 with a byte order mark."""
        name = os.fspath(path)
        if not os.path.dirname(name) and re.search(r"[0-9a-fA-F]{32}", name):
            raise FirnError("bad_key", "a key was given where the name of a key file belongs")
        with open(name, "rb") as file:
            data = file.read(_MAX_KEY_BYTES + 1)
        if len(data) > _MAX_KEY_BYTES:
            raise FirnError("bad_key", f"{name} is over the limit of {_MAX_KEY_BYTES} bytes")
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_utf16 else "utf-8", "replace")
        if "\0" in text:
            raise FirnError("bad_key", f"{name} is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8")
        return cls(text)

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
    """Converts the IDs of one type of thing to and from a form such as ord_146bazsg62s6y7hngyw502s2yp1.

    It needs the package cryptography, which the extra firn[public-ids] installs.
    """

    def __init__(self, prefix: str, keys: Keys) -> None:
        name = prefix.removesuffix("_")
        if not re.fullmatch(r"[a-z]([a-z0-9_]{0,30}[a-z0-9])?", name):
            raise ValueError(f"a prefix is 1 to 32 of a-z, 0-9 and inner '_', starting with a letter: {prefix[:64]!r}")
        self._start = f"{name}_"
        self._ciphers = {
            _ALPHABET[number]: _make_cipher(secret, f"firn/publicid/v1/{number}/{name}")
            for number, secret in keys._secrets.items()
        }
        self._current = next(iter(self._ciphers))

    def encode(self, id: int) -> str:
        block = (check_id(id) << 64).to_bytes(16)
        sealed = int.from_bytes(self._ciphers[self._current].encryptor().update(block))
        return self._start + self._current + "".join([_ALPHABET[sealed >> shift & 31] for shift in range(125, -1, -5)])

    def decode(self, text: str) -> int:
        """Every refusal has the code "invalid_public_id". Answer it as you would an ID that does not exist."""
        body = text[len(self._start) :]
        if not text.startswith(self._start) or not _BODY.fullmatch(body):
            fault = f"is not {self._start} and the 27 characters of a public ID"
        elif not (cipher := self._ciphers.get(body[0])):
            fault = "names a key that is not loaded"
        else:
            sealed = int(body[1:].translate(_TO_BASE_32), 32).to_bytes(16)
            id, check = divmod(int.from_bytes(cipher.decryptor().update(sealed)), 1 << 64)
            if check == 0 and id <= MAX_ID:
                return id
            fault = "was changed, or made with another secret"
        raise FirnError("invalid_public_id", f"{text[:64]!r} {fault}")


def _make_cipher(secret: bytes, info: str) -> "Cipher[modes.ECB]":
    """Returns AES-256 on single blocks, with a key for one prefix."""
    try:
        from cryptography.hazmat.primitives import hashes
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF
    except ModuleNotFoundError as error:
        message = "public IDs need the package cryptography; install it, or this package with the extra [public-ids]"
        raise ModuleNotFoundError(message, name="cryptography") from error
    key = HKDF(hashes.SHA256(), length=32, salt=None, info=info.encode()).derive(secret)
    return Cipher(algorithms.AES(key), modes.ECB())
