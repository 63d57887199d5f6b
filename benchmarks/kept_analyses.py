"""How closely a release of 700 rows reproduces an analysis of about ten terms that it was to keep.

    python benchmarks/kept_analyses.py DATA/real [--seeds 3] [--once]

The figure is the mean distance of the coefficients from the real rows', in their robust standard
errors, with `--keep` and without. The models are fitted by statsmodels, which must be installed.
With `--once` a table is only redrawn, with no audit.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from release_usefulness import redrawn, split
from statsmodels.genmod.families import Binomial, Gaussian, Poisson

import tableleak

ROWS = 700
FAMILIES = {"ols": Gaussian(), "logit": Binomial(), "poisson": Poisson()}
ANALYSES = {
    "abalone": ("ols", "rings ~ sex + length + diameter + height + whole_weight + shucked_weight"
                " + viscera_weight + shell_weight + I(length**2)"),
    "adult": ("logit", "income ~ age + I(age**2) + sex * education_num + hours_per_week"
              " + np.log1p(capital_gain) + np.log1p(capital_loss) + np.log(fnlwgt)"),
    "california_housing": ("ols", "np.log(median_house_value) ~ longitude * latitude"
                           " + housing_median_age + np.log(total_rooms) + np.log(population)"
                           " + np.log(households) + median_income + I(median_income**2)"),
    "colon_trial": ("phreg", "time ~ rx + age + sex + obstruct + adhere + extent + surg + node4"),
    "election_survey": ("logit", "abortion ~ importance + gender * urban + education"),
    "churn": ("logit", "churned ~ international_plan * total_day_minutes + voice_mail_plan"
              " + total_eve_minutes + total_night_minutes + total_intl_minutes + total_intl_calls"
              " + account_length + number_customer_service_calls"),
    "cmc": ("poisson", "Number_of_children_ever_born ~ Wifes_age + I(Wifes_age**2)"
            " + C(Wifes_education) + Husbands_education + Wifes_religion + Media_exposure"
            " + C(Contraceptive_method_used)"),
    "health_panel": ("poisson", "docvis ~ age * female + outwork + hhninc + educ + kids + married"),
    "insurance": ("ols", "charges ~ smoker * bmi + age + I(age**2) + sex + children + region"),
    "sick": ("ols", "TT4 ~ age * sex + T3 + T4U + np.log(TSH) + on_thyroxine + referral_source"),
}  # fmt: skip


def coefficients(model: str, formula: str, table: pd.DataFrame, errors: str = "nonrobust") -> tuple:
    outcome = formula.partition(" ~")[0]
    if model == "phreg":
        table = table.dropna(subset=["time", "status"])
        fitted = smf.phreg(formula, table, status=table.status).fit()
        names = fitted.model.exog_names
        return pd.Series(fitted.params, names), pd.Series(fitted.bse, names)
    if model == "logit":
        table = table.assign(**{outcome: (table[outcome] == table[outcome].max()) * 1})
    fitted = smf.glm(formula, table, family=FAMILIES[model]).fit(cov_type=errors)
    return fitted.params[1:], fitted.bse[1:]


def run(args: argparse.Namespace, name: str, seed: int) -> dict:
    model, formula = ANALYSES[name]
    real = split(args.real, name, seed)[0][:ROWS].rename(columns={"class": "churned"})
    real.columns = real.columns.str.replace(r"\W", "_", regex=True)
    keep = formula.replace("time ~", "Surv(time, status) ~")
    keep = f"glm({keep}, family = poisson)" if model == "poisson" else keep
    found, tables = {}, {"without": redrawn(real, 8, seed)}
    if args.once:
        tables["kept"] = redrawn(real, 8, seed, keep=(keep,))
    else:
        made = tableleak.release(real, seed=seed, keep=[keep])
        found = {"passed": made.verdict == "pass", "epsilon": made.guarantee.epsilon}
        tables["kept"] = made.table
    effects, errors = coefficients(model, formula, real, "HC0")
    for title, table in tables.items():
        found[title] = np.abs(
            coefficients(model, formula, table)[0].sub(effects, fill_value=0) / errors
        ).mean()
    return {"terms": len(effects), **found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("real", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tables", nargs="+", default=list(ANALYSES), choices=list(ANALYSES))
    parser.add_argument("--once", action="store_true")
    args, found = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    for name in args.tables:
        runs = [run(args, name, seed) for seed in range(1, args.seeds + 1)]
        found[name] = pd.DataFrame(runs).astype(float).mean()
        print(f"{name:20}", *(f"{k} {v:.2f} " for k, v in found[name].items()), flush=True)
    print(f"{'all':20}", *(f"{k} {v:.2f} " for k, v in pd.DataFrame(found).T.mean().items()))


if __name__ == "__main__":
    main()
