"""Whether a release has its text and identifiers in the form of the real ones.

Values in another form may be the real ones under a key or a salt that the audit does not have.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tableleak.attacks.fragments import fragments
from tableleak.spelling.cells import matches, replace

_STUDIED = 5_000  # distinct values
_STRAY_SHARE, _FEW = 0.03, 10  # of a release's distinct values, and how many, may be slips
_MORE = 3  # times its real share a form may have, as a generator has its likings
_SENTENCE = 5  # words, from which on punctuation is free
_LONGER = 8  # letters that made-up values may add to twice the real length, to be unlike any
_OWN_WORDS = 0.2  # of the real share of known words; a text with fewer is in another language


def has_another_form(real: Sequence[str], synthetic: Sequence[str]) -> bool:
    """Tell whether many of the release's distinct values are of a kind that real ones are not."""
    ours, theirs = _distinct(real), _distinct(synthetic)
    if not ours or len(theirs) <= _FEW:
        return False
    lengths = [len(cell) for cell in ours]
    is_prose = np.median([len(cell.split()) for cell in ours]) >= _SENTENCE or min(lengths) > 20
    known = Counter(_forms(ours, bool(is_prose)))
    shortest, longest = (0 if is_prose else min(lengths) / 2), 2 * max(lengths) + _LONGER
    fitting = [cell for cell in theirs if is_prose or shortest < len(cell) <= longest]
    novelty = sum(count == 1 for count in known.values()) / len(ours)
    unlike = (
        len(theirs)
        - len(fitting)
        + sum(
            count
            for form, count in Counter(_forms(fitting, bool(is_prose))).items()
            if count / len(theirs) > _MORE * known[form] / len(ours)
        )
    )
    allowed = _FEW + (2 * novelty + _STRAY_SHARE) * len(theirs)
    return unlike > allowed or (bool(is_prose) and _has_other_words(ours, theirs))


def _distinct(cells: Sequence[str]) -> list[str]:
    distinct = [cell for cell in dict.fromkeys(map(str.strip, cells)) if cell]
    return distinct[:: 1 + len(distinct) // _STUDIED]


def _forms(cells: Sequence[str], is_prose: bool) -> list[tuple[object, ...]]:
    """Return each cell's scripts, whether it is hexadecimal, and its kinds of punctuation."""
    text = pa.array(cells, pa.large_string())
    traits = [
        matches(text, r"(?s:.*\p{Latin}.*)") & ~matches(text, r"[0-9a-f-]{8,}|[0-9A-F-]{16,}"),
        matches(text, r"(?s:[^\p{Latin}]*)") & matches(text, r"(?s:.*\pL.*)"),
        matches(text, r"[0-9a-f-]*[a-f][0-9a-f-]*|[0-9A-F-]{16,}"),
        matches(text, r"\S{24,}" if is_prose else r"(?s:.*[xX]{3}.*)"),
    ]
    # Separators come and go as a file is saved, and values are compared without them.
    signs = replace(text, r"[\pL\pM\pN\s.,'()/+-]+", "")
    kinds = [""] * len(cells) if is_prose else map(frozenset, signs.to_pylist())
    has_words = np.asarray(pc.match_substring_regex(text, r"\pL[\s,]+\pL")) & (not is_prose)
    return [*zip(kinds, has_words.tolist(), *(trait.tolist() for trait in traits), strict=True)]


def _has_other_words(real: Sequence[str], synthetic: Sequence[str]) -> bool:
    """Tell whether the release lacks the words that real texts share, as a translation does."""
    ours, theirs = (fragments(cells, whole_words=True) for cells in (real, synthetic))
    keys = pd.Index(ours.keys)
    usual = keys.duplicated(keep=False).mean() if len(keys) else 0
    known = np.bincount(theirs.owner, pd.Index(theirs.keys).isin(keys), len(synthetic))
    shares = known / np.maximum(np.bincount(theirs.owner, minlength=len(synthetic)), 1)
    return bool(usual > 0.5 and np.mean(shares < _OWN_WORDS * usual) > 0.5)
