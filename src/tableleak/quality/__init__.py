"""How like real rows a release is, and how much a model learns from it."""

from tableleak.quality.comparison import QualityMeter
from tableleak.quality.measuring import measure_quality
from tableleak.quality.result import Measure, Quality

__all__ = ["Measure", "Quality", "QualityMeter", "measure_quality"]
