import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

from tableleak.analysis import Design, Family, fit
from tableleak.errors import InputError
from tableleak.schema import Reading, load_table
from tableleak.schema.analyses import checked_formulas, model_rows, read_analyses


def patients(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    age, arm = rng.integers(40, 85, rows), rng.choice(["high", "low", "none"], rows)
    risk = np.exp(0.03 * (age - 60) - 0.6 * (arm == "high"))
    until, seen = np.ceil(rng.exponential(40 / risk)), rng.integers(10, 90, rows)
    return pd.DataFrame(
        {
            "age": age,
            "arm": arm,
            "site": rng.integers(1, 4, rows),
            "blood pressure": (100 + age / 2 + rng.normal(0, 9, rows)).round(1),
            "visits": rng.poisson(2 * risk),
            "late": rng.integers(0, 2, rows) * np.minimum(until, seen) // 3,
            "time": np.minimum(until, seen),
            "status": np.where(until <= seen, "dead", "alive"),
            "w": rng.uniform(0.5, 3, rows).round(2),
            "name": [f"P{n:x}-{n}" for n in rng.choice(10**9, rows)],
        }
    )


REAL = patients()
TABLE = load_table(REAL)


def designs(formula, table=TABLE):
    (analysis,) = read_analyses(table, checked_formulas(table, formula))
    rows = model_rows(table.frame, analysis.names)
    return Design.each(analysis, rows), rows


def coefficients(formula, table=TABLE):
    (design, *_), rows = designs(formula, table)
    found = fit(design.family, design(rows)).coefficients / design.spreads
    return pd.Series(found, design.titles).drop("", errors="ignore")


ARMS = np.column_stack([REAL.arm == "low", REAL.arm == "none"])
INPUTS = np.column_stack([REAL.age, ARMS, ARMS * REAL[["age"]].to_numpy()])


@pytest.mark.parametrize(
    ("formula", "model", "outcome"),
    [
        ("`blood pressure` ~ age * arm", LinearRegression(), REAL["blood pressure"]),
        ("status ~ age * arm", LogisticRegression(C=1e12, solver="newton-cholesky"), REAL.status),
        (
            "glm(visits ~ (age + arm)^2, family = poisson(link = 'log'), data = d)",
            PoissonRegressor(alpha=0, solver="newton-cholesky"),
            REAL.visits,
        ),
    ],
)
def test_coefficients_agree_with_scikit_learn(formula, model, outcome):
    expected = model.fit(INPUTS, outcome).coef_.ravel()
    assert coefficients(formula).to_numpy() == pytest.approx(expected, rel=5e-3, abs=1e-4)


def test_the_schema_names_the_weight():
    schema = {"format": 2, "columns": {"w": {"kind": "number", "role": "weight"}}}
    table = load_table(REAL, reading=Reading(schema=schema))
    expected = LinearRegression().fit(REAL[["age"]], REAL.time, REAL.w).coef_
    assert coefficients("time ~ age", table).to_numpy() == pytest.approx(expected)
    assert coefficients("lm(time ~ age, weights = w)").to_numpy() == pytest.approx(expected)


def slow_cox(x, start, strata):
    times, deaths = REAL.time.to_numpy(), np.flatnonzero(REAL.status == "dead")

    def loss(effects):
        risks, total = np.exp(x @ effects), 0.0
        for row in deaths:
            at_risk = (start < times[row]) & (times[row] <= times) & (strata == strata[row])
            total -= np.log(risks[row] / risks[at_risk].sum())
        return total

    return minimize(loss, np.zeros(x.shape[1])).x


@pytest.mark.parametrize(
    ("formula", "start", "strata"),
    [
        ("Surv(time, status) ~ I(age / 50) + arm", 0, np.zeros(300)),
        ("Surv(time, status == 'dead') ~ I(age/50) + arm + strata(site)", 0, REAL.site.to_numpy()),
        ("coxph(Surv(late, time, event = status) ~ I(age/50) + arm)", REAL.late, np.zeros(300)),
    ],
)
def test_a_cox_model_agrees_with_its_slow_twin(formula, start, strata):
    expected = slow_cox(np.column_stack([REAL.age / 50, ARMS]), np.asarray(start), strata)
    assert coefficients(formula).to_numpy() == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("formula", ["Surv(time, status) ~ age + arm", "status ~ age + arm"])
def test_a_rows_influence_is_what_leaving_it_out_changes(formula):
    (design,), rows = designs(formula)
    whole = fit(design.family, design(rows))
    for row in range(3):
        less = fit(design.family, design(rows).weighted(1 - 0.1 * (np.arange(300) == row)))
        change = 10 * (whole.coefficients - less.coefficients)
        assert whole.influence(design(rows))[row] == pytest.approx(change, abs=5e-4)


@pytest.mark.parametrize(
    ("formula", "same"),
    [
        ("time ~ poly(age, 2)", "time ~ age + I(age^2)"),
        ("time ~ bs(age, df = 3)", "time ~ poly(age, 3)"),
        ("time ~ ns(age, 1)", "time ~ scale(age)"),
        ("time ~ factor(site)", "time ~ I(site == 2) + I(site %in% c(3, 7))"),
        ("time ~ cut(age, c(0, 60, 99))", "time ~ ifelse(age > 60 & !(age < 0), 'old', 'young')"),
        ("time ~ 0 + arm", "TIME ~ Arm"),
        ("np.log(time) ~ arm / age", "log(time) ~ arm * age"),
        ("age ~ . - time - late - w - status - visits", "age ~ arm + site + `blood pressure`"),
    ],
)
def test_formulas_that_mean_one_model_predict_alike(formula, same):
    def predicted(own):
        (design, *_), rows = designs(own)
        return design(rows).x @ fit(design.family, design(rows)).coefficients

    assert predicted(formula) == pytest.approx(predicted(same), abs=1e-4)


def test_the_outcome_settles_the_model():
    def families(formula):
        return [design.family for design in designs(formula)[0]]

    assert families("visits ~ age") == [Family.POISSON, Family.LINEAR]
    assert families("visits ~ age + offset(log(time))") == [Family.POISSON]
    assert families("I(visits > 1) ~ age") == [Family.LOGISTIC]
    assert families("age ~ visits") == [Family.LINEAR]


@pytest.mark.parametrize("seed", range(3))
def test_a_row_is_coded_from_itself_alone_and_no_value_fails(seed):
    formula = "Surv(late, time, status) ~ ns(age, 3) * arm + log(visits) + scale(w) + strata(site)"
    (design,), rows = designs(formula)
    rng, odd = np.random.default_rng(seed), {name: own.copy() for name, own in rows.items()}
    for own in odd.values():
        strange = ["new", None] if own.dtype == object else [np.nan, np.inf, -1e300, 0, 1e300]
        own[rng.integers(100, size=20)] = rng.choice(np.array(strange, own.dtype), 20)
    with np.errstate(all="ignore"):
        for before, after in zip(design(rows), design(odd), strict=True):
            assert np.array_equal(before[100:], after[100:])
            assert np.isfinite(after).all()


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("time ~ I(age - mean(age))", "supported transforms"),
        ("time ~ I(open('gone', 'w'))", "supported transforms"),
        ("time ~ I(__import__('os').getcwd())", "cannot be"),
        ("time ~ weight", "no column"),
        ("time ~ name", "identifier"),
        ("time + age", "one `~`"),
        ("time ~ age + (1 | site)", "random effects"),
        ("arm ~ age", "two values"),
        ("Surv(time, site) ~ age", "two values"),
        ("Surv(time) ~ age", "a time and an event"),
        ("glm(time ~ age, family = Gamma)", "gaussian, binomial or poisson"),
        ("lm(time ~ age, subset = site == 1)", "`subset`"),
        ("time ~ factor(w)", "labels"),
        ("time ~ (age + arm + site)^40", "more than 100"),
        ("Surv(time, status) ~ 1", "none of its terms"),
        ("time ~ log(arm)", "too few rows"),
    ],
)
def test_what_cannot_be_kept_is_refused_with_its_cause(formula, cause):
    with pytest.raises(InputError, match=cause):
        checked_formulas(TABLE, formula)


def test_no_mangled_formula_fails_in_another_way():
    rng = np.random.default_rng(0)
    words = [
        "Surv",
        "(",
        "time",
        ",",
        "status",
        ")",
        "~",
        "age",
        "*",
        "arm",
        "+",
        "I",
        "(",
        "w",
        "^",
        "2",
        ")",
        ":",
        "poly",
        "c",
        "'x'",
        "-",
        ".",
        "==",
        "0",
        "1",
        "`w`",
        "|",
    ]
    for _ in range(300):
        formula = words[:18]
        for place in rng.integers(18, size=rng.integers(1, 3)):
            formula[place] = rng.choice([*words, ""])
        try:
            assert checked_formulas(TABLE, " ".join(formula))
        except InputError as error:
            assert "cannot be kept" in str(error)
