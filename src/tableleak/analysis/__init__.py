"""An analyst's regressions, from a formula in R's notation to coefficients. Arrays in, arrays out.

Whatever is computed for a row depends on that row alone, so it may be asked through the gate.
"""

from tableleak.analysis.design import Design
from tableleak.analysis.formulas import Analysis, parse_analysis
from tableleak.analysis.models import Cases, Family, Fit, fit

__all__ = ["Analysis", "Cases", "Design", "Family", "Fit", "fit", "parse_analysis"]
