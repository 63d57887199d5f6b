"""What a model is to keep first."""

from typing import NamedTuple

from tableleak.analysis import Analysis


class Aims(NamedTuple):
    favoured: tuple[str, ...] = ()
    """The columns whose ties to the others all matter, such as a target or a survey's weight."""
    analyses: tuple[Analysis, ...] = ()
    is_sparing: bool = False
    """Whether a small table leaves out the other ties that chance explains."""
