"""How like real rows a release is, and how much a model learns from it."""

from tableleak.quality.comparison import Measure, Quality, QualityMeter
from tableleak.quality.measuring import measure_quality

__all__ = ["Measure", "Quality", "QualityMeter", "measure_quality"]
