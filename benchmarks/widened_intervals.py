"""How often a release's 95% intervals cover the true coefficient, with and without widening.

    python benchmarks/widened_intervals.py [--runs 30] [--epsilon 8]

Each run draws 1,000 people from a known model of ten terms, of which four are null, and redraws
them. The analyst's model is fitted by statsmodels, and its intervals are widened by the factor that
`quality` gives: that of the analysis if it was kept, and else the one for any regression.
"""

import argparse

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from release_usefulness import redrawn

from tableleak.quality import measure_quality

TRUTH = pd.Series([0.5, -0.3, 0.15, 0.05, 0, 0, 0.6, 0.2, 0, 0], [*"abcdefghij"])
TERMS = " + ".join(TRUTH.index)


def people(rng: np.random.Generator, model: str, rows: int = 1_000) -> pd.DataFrame:
    values = rng.normal(size=(rows, 10)) + 0.5 * rng.normal(size=(rows, 1))
    table = pd.DataFrame(
        np.hstack([values[:, :6].round(2), values[:, 6:] > 0.4]), None, TRUTH.index
    )
    if model == "ols":
        return table.assign(y=(table @ TRUTH + rng.normal(size=rows)).round(2))
    if model == "poisson":
        return table.assign(y=rng.poisson(np.exp(table @ TRUTH)))
    return table.assign(y=(table @ TRUTH + rng.logistic(size=rows) > 0) * 1)


def run(model: str, is_kept: bool, epsilon: float, seed: int) -> dict:
    real, keep = people(np.random.default_rng(seed), model), (f"y ~ {TERMS}",) * is_kept
    made = redrawn(real, epsilon, seed, keep=keep)
    quality = measure_quality(train=real, synthetic=made, keep=keep)
    factor = quality.regressions[0].widen if is_kept else quality.widen
    made["y"] = made.y.clip(0, 1) if model == "logit" else made.y
    fitted = getattr(smf, model)(f"y ~ {TERMS}", made).fit(
        **({} if model == "ols" else {"disp": 0})
    )
    off = ((fitted.params - TRUTH) / fitted.bse).abs().dropna()
    covers = off < 1.96 * factor
    return {
        "plain": (off < 1.96).mean(),
        "widened": covers.mean(),
        "of null effects": covers[TRUTH == 0].mean(),
        "factor": factor,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--epsilon", type=float, default=8)
    args = parser.parse_args()
    for model in ("ols", "logit", "poisson"):
        for is_kept in (False, True):
            found = pd.DataFrame(run(model, is_kept, args.epsilon, n) for n in range(args.runs))
            figures = (f"{name} {value:.3f} " for name, value in found.mean().items())
            print(f"{model:8}{'kept' if is_kept else '':6}", *figures, flush=True)


if __name__ == "__main__":
    main()
