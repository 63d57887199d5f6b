"""What a Stata, SPSS or SAS file declares of one column, and the text that each code is read as."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from tableleak.io.clocks import Program, TimeUnit, clock_of
from tableleak.spelling.cells import PLAIN_NUMBER

Code = int | float | str
"""A cell as the file stores it. Among numbers, a letter is a missing value such as Stata's `.a`."""

_SHOWN_CODE = re.compile(r".* \(([^()]*)\)", re.DOTALL)


@dataclass(frozen=True)
class Variable:
    """One column's declarations. Its labels may be somebody's own, so they are never shown."""

    name: str
    program: Program
    storage: str
    """`string`, `float`, `double`, or a whole number such as `int8`."""
    format: str = ""
    measure: str = "unknown"
    labels: tuple[tuple[Code, str], ...] = field(default=(), repr=False)
    missing: tuple[tuple[Code, Code], ...] = field(default=(), repr=False)
    """The ranges of codes that SPSS takes for missing, each with both ends."""

    @property
    def is_text(self) -> bool:
        return self.storage == "string"

    @cached_property
    def clock(self) -> TimeUnit | None:
        return None if self.is_text else clock_of(self.program, self.format)

    def is_missing(self, code: Code) -> bool:
        """Tell whether a code stands in place of a measurement."""
        if isinstance(code, str):
            return not self.is_text or (code, code) in self.missing
        return any(float(low) <= code <= float(high) for low, high in self.missing)

    def word(self, code: Code) -> str | None:
        """Return the text that a code is read as, or None if it is read as its own value.

        No two codes get the same text, a missing number never gets that of a number, and neither
        depends on which codes the rows hold.
        """
        if code in self._words:
            return self._words[code]
        if self.is_missing(code) and not self.is_text:
            return self.shown(code) if isinstance(code, str) else f"missing ({self.shown(code)})"
        return f"{own} ({own})" if (own := self.shown(code)) in self._codes else None

    def code(self, word: str) -> Code | None:
        """Return the code that is read as this text, or None if no code is."""
        if word in self._codes:
            return self._codes[word]
        shown = found[1] if (found := _SHOWN_CODE.fullmatch(word)) else word
        code: Code = shown
        if not self.is_text:
            if not re.fullmatch(rf"\.[a-zA-Z_]|{PLAIN_NUMBER}", shown):
                return None
            code = shown[1] if re.fullmatch(r"\.\D", shown) else float(shown)
        return code if word in (self.word(code), self.no_date(code)) else None

    def no_date(self, code: Code) -> str:
        """Return the text of a number that its format cannot turn into a date."""
        return f"no date ({self.shown(code)})"

    def shown(self, code: Code) -> str:
        """Return a code as its program shows it without a format."""
        if isinstance(code, str):
            return code if self.is_text else f".{code}"
        return str(code).removesuffix(".0")

    @cached_property
    def _words(self) -> dict[Code, str]:
        counts, words = Counter(label for _, label in self.labels), {}
        for code, label in self.labels:
            if self.is_missing(code) and re.fullmatch(r"[\W\d]*\d[\W\d]*", label):
                words[code] = f"missing ({self.shown(code)})"
            elif label.strip():
                words[code] = label if counts[label] == 1 else f"{label} ({self.shown(code)})"
        return words

    @cached_property
    def _codes(self) -> dict[str, Code]:
        return {word: code for code, word in self._words.items()}
