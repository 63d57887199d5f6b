"""Finds real values that a release has under one of the usual hashes or encodings."""

import base64
import binascii
import codecs
import hashlib
import re
import string
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from urllib.parse import quote, quote_plus

import numpy as np
from scipy import special

from tableleak.arrays import Ints

_TOKEN = re.compile(r"[\w+/%.~-]{6,}")
_HEX_RUN = re.compile(r"(?<![^\W_])[0-9a-fA-F]{10,}")
_HEX = re.compile(r"(?:0x)?((?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{6,}|[0-9a-f]{16,})")
_BASE64 = re.compile(r"(?=.*[a-z])(?=.+[A-Z])[A-Za-z0-9+/_-]{11,}")
_COMPARED = 12  # hexadecimal digits of a digest; a UUID has its version in the next
_PROBED = 5_000  # real values; a disguise that none of them is found under is not tried on the rest
_CHANCE = 1e-5  # that one disguise is found where there is none
_ENCODED = re.compile(r"(?=.*[A-Z]{2})[A-Za-z0-9+/_-]{8,}|[0-9a-fA-F]{12,}")
_LETTERS = re.compile(rb"(?:[^A-Za-z]*[A-Za-z]){8}")  # fewer may be another word when turned round
_ROT13 = bytes.maketrans(
    string.ascii_letters.encode(), codecs.encode(string.ascii_letters, "rot13").encode()
)

Encoder = Callable[[bytes], str]
Lookup = tuple[int | None, Mapping[str, int]]
"""How many characters are compared, and the row of the release that has each such start."""


def _digest(name: str, salt: bytes, value: bytes) -> str:
    return hashlib.new(name, salt + value, usedforsecurity=False).hexdigest()


_HASHES = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512", "sha3_256", "sha3_512")
_SPACES = (uuid.NAMESPACE_DNS, uuid.NAMESPACE_URL, uuid.NAMESPACE_OID)
_DIGESTS: tuple[Encoder, ...] = (
    *(partial(_digest, name, b"") for name in (*_HASHES, "blake2b", "blake2s")),
    *(partial(_digest, name, space.bytes) for name in ("md5", "sha1") for space in _SPACES),
    lambda value: f"{zlib.crc32(value):08x}",
)
_ENCODINGS: tuple[Encoder, ...] = (
    lambda value: base64.b64encode(value).decode().rstrip("="),
    lambda value: base64.urlsafe_b64encode(value).decode().rstrip("="),
    lambda value: base64.b32encode(value).decode().rstrip("="),
    bytes.hex,
    lambda value: value.hex().upper(),
)
_ESCAPES: tuple[Encoder, ...] = (quote, quote_plus)
_CIPHERS: tuple[Encoder, ...] = (
    lambda value: value.translate(_ROT13).decode() if _LETTERS.match(value) else "",
    lambda value: value.decode()[::-1] if _LETTERS.match(value) else "",
)
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda text: text.strip().lower(),
    lambda text: text.strip().upper(),
    lambda text: re.sub(r"[\W_]+", "", text).lower(),
    "{}\n".format,
)


class Disguised:
    """The cells and words of a release that could be a hash or an encoding, each with its row."""

    def __init__(self, columns: Iterable[Sequence[str]]) -> None:
        self.tokens: dict[str, int] = {}
        for cells in columns:
            for row, cell in enumerate(cells):
                found = cell.strip(), *_TOKEN.findall(cell), *_HEX_RUN.findall(cell)
                self.tokens.update(dict.fromkeys(found, row))
        self.tokens.pop("", None)
        self.digests: dict[int, dict[str, int]] = {}
        """The first hexadecimal digits of each possible digest, by how many there are."""
        self.checksums: dict[str, int] = {}
        self.encodings = [*_ENCODINGS] if any(map(_ENCODED.fullmatch, self.tokens)) else []
        self.encodings += _ESCAPES if any("%" in t or "+" in t for t in self.tokens) else ()
        for token, row in self.tokens.items():
            if token.isdecimal() and len(token) <= 10:
                self.checksums[f"{int(token):08x}"] = row
            elif digits := _hexadecimal(token)[:_COMPARED]:
                self.digests.setdefault(len(digits), {})[digits] = row

    def sources(self, values: Sequence[str]) -> Ints:
        """Return for each distinct real value a row of the release that disguises it, or -1."""
        found, probed = np.full(len(values), -1), values[:: 1 + len(values) // _PROBED]
        seen: list[list[str]] = []
        for spell in _SPELLINGS if self.tokens else ():
            if (spelled := [*map(spell, probed)]) in seen:
                continue
            seen.append(spelled)
            sample = [text.encode(errors="replace") for text in spelled]
            for encode, tables in self._disguises(is_verbatim=spell is str):
                encoded = [*map(encode, sample)]
                for length, known in tables:
                    rows = _look_up(encoded, spelled, known, length)
                    if rows.max(initial=-1) >= 0 and len(probed) < len(values):
                        whole = [*map(spell, values)]
                        each = [encode(text.encode(errors="replace")) for text in whole]
                        rows = _look_up(each, whole, known, length)
                    expected = len(values) * len(known) / 16.0**length if length else 0
                    if (hits := (rows >= 0).sum()) and special.pdtrc(hits - 1, expected) <= _CHANCE:
                        found = np.maximum(found, rows)
        return found

    def _disguises(self, is_verbatim: bool) -> Iterator[tuple[Encoder, Sequence[Lookup]]]:
        """Yield each encoder whose work the release could hold, and where to look that up."""
        for encode in (*self.encodings, *(_CIPHERS if is_verbatim else ())):
            yield encode, [(None, self.tokens)]
        for encode in _DIGESTS if self.digests else ():
            yield encode, [*self.digests.items()]
        if self.checksums:
            yield _DIGESTS[-1], [(8, self.checksums)]


def _look_up(
    encoded: Sequence[str], values: Sequence[str], known: Mapping[str, int], length: int | None
) -> Ints:
    """Return the row that has each encoded value. A value left as it was is no disguise."""
    pairs = zip(encoded, values, strict=True)
    return np.array([known.get(new[:length], -1) if new != old else -1 for new, old in pairs], int)


def _hexadecimal(token: str) -> str:
    """Return the bytes that a token may spell, in hexadecimal digits, or nothing."""
    if found := _HEX.fullmatch(token.lower().replace("-", "")):
        return found[1]
    if _BASE64.fullmatch(token):
        try:
            return base64.urlsafe_b64decode(token[:8]).hex()
        except binascii.Error:
            return ""
    return ""
