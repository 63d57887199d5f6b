"""LevAtt: the attack on memorised digit strings."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tableleak.arrays import Floats
from tableleak.attacks.encodings import strings
from tableleak.attacks.evidence import Evidence, shared
from tableleak.kernels.edit import min_edit_distance


@dataclass(frozen=True)
class LevAtt:
    """Minus the edit distance from a row's text to that of the closest synthetic row."""

    name: str = "levatt"
    needs_reference: ClassVar[bool] = False

    def score(self, evidence: Evidence) -> Floats:
        return _scores(evidence)


@shared
def _scores(evidence: Evidence) -> Floats:
    text = strings(evidence)
    return (-min_edit_distance(text.candidates, text.synthetic)).astype(np.float64)
