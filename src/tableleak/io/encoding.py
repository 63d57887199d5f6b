"""From bytes to text."""

import codecs
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from tableleak.errors import InputError
from tableleak.io.origin import origin_of

# No detector tells other legacy encodings apart reliably, and a wrong guess would hide copies.
GUESS = "cp1252"
_DETECTED = ["ascii", "utf_8", "utf_16", "utf_32", GUESS]
# Judging by style, or by a `charset=` in some cell, takes valid UTF-8 for the guess.
_BY_BYTES_ALONE: dict[str, Any] = {"steps": 1, "chunk_size": 1, "preemptive_behaviour": False}
# SPSS and SAS state these when they were told nothing, whatever the bytes are.
_DEFAULTS = ("windows-1252", "iso-8859-1", "us-ascii")
_NOT_WESTERN = re.compile(rb"[\xb0-\xff]{4}|[\xc2\xc3][\xa0-\xbf]")  # another script, or some UTF-8
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_ROLES = ("train", "holdout", "synthetic", "reference", "input")


def named_encoding(option: str | None, role: str, *, by_role: bool = False) -> str | None:
    """Return a table's encoding from an option such as `cp1251` or `train=cp1251,holdout=gbk`.

    With `by_role`, a name for all tables is passed over where one table can be named.
    """
    pairs = (part.rpartition("=") for part in (option or "").split(",") if part.strip())
    names = {table.strip().lower(): name.strip() for table, _, name in pairs}
    for table, name in names.items():
        try:
            "".encode(name if table in ("", role, *_ROLES) else "?")
        except LookupError:
            raise InputError(
                "--encoding takes the name of an encoding, as in cp1251, or a table's too, as in "
                f"train=cp1251. The tables are {', '.join(_ROLES[:-1])}."
            ) from None
    return names.get(role) or (None if by_role and role in _ROLES[:-1] else names.get(""))


def marked_encoding(data: bytes) -> str | None:
    """Return the encoding that a byte-order mark names."""
    return next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)


def decode(data: bytes, encoding: str | None, role: str, where: str) -> tuple[str, str]:
    """Return a file's text and the name of its encoding."""
    from charset_normalizer import from_bytes

    if encoding:
        with suppress(UnicodeError):
            return data.decode(encoding).removeprefix("\ufeff"), encoding
    elif found := from_bytes(data, cp_isolation=_DETECTED, **_BY_BYTES_ALONE).best():
        name = found.encoding.replace("_", "-").replace("ascii", "utf-8")
        if name != GUESS or not _NOT_WESTERN.search(data):
            return str(found), name
    raise InputError(f"Cannot decode {where}. {_advice(role)}")


def stated_or_named(
    data: bytes, stated: str | None, option: str | None, role: str, where: str
) -> tuple[str, bool]:
    """Return the encoding of a file that may state one, and whether it was left to detection."""
    is_default = (stated or "").lower() in _DEFAULTS
    if stated and not is_default:
        with suppress(UnicodeError, LookupError):
            data.decode(stated)
            return stated, False
    named = named_encoding(option, role, by_role=is_default)
    return decode(data, named, role, where)[1], not named


def decode_alone(data: bytes, encoding: str | None) -> str:
    """Decode a line or a cell by its own bytes, and never fail."""
    with suppress(UnicodeError):
        return data.decode(encoding or "utf-8")
    return data.decode(encoding or GUESS, "replace")


def check_encodings(tables: Mapping[str, pd.DataFrame]) -> None:
    """Refuse tables that were taken for Windows-1252 if the others' characters speak against it.

    `Dvořák` in cp1250 reads as `Dvoøák`, and only the `ř` of another table can show the mistake.
    """
    guessed = [role for role, cells in tables.items() if origin_of(cells).is_guessed]
    if not guessed:
        return
    known = set().union(*(_accents(tables[role]) for role in tables if role not in guessed))
    fits = all(character.encode(GUESS, "ignore") for character in known)
    if known and not (fits and any(known & _accents(tables[role]) for role in guessed)):
        raise InputError(
            f"The {guessed[0]} table is not UTF-8, and the other tables have characters that it "
            f"lacks if it is read as Windows-1252. {_advice(*guessed)}"
        )


def _accents(cells: pd.DataFrame) -> set[str]:
    texts = (column.dropna().astype(str).unique() for _, column in cells.items())
    return set(re.sub(r"[\0-\x7f]+", "", "".join("".join(distinct) for distinct in texts)))


def _advice(*roles: str) -> str:
    option = ",".join(f"{role}=NAME" for role in roles if role in _ROLES[:-1]) or "NAME"
    return (
        f"Save it as UTF-8, or pass --encoding {option}, with a name such as cp1252 (western "
        "Europe), cp1250 (central Europe), cp1251 (Cyrillic), gbk or shift_jis."
    )
