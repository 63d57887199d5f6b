import numpy as np
import pandas as pd
import pytest

from tableleak.defenses.digits import modify_digits
from tableleak.errors import InputError
from tableleak.schema import Reading


def test_the_increment_rule_adds_one_to_every_digit_of_the_largest_values():
    table = pd.DataFrame(
        {"x": [-129.05, 129.05, 0.0, np.nan], "n": [0, 0, 890, -890], "s": list("1a2b")}
    )
    changed = modify_digits(table, p_min=0, p_max=1, rule="increment", seed=0)
    expected = table.assign(x=[-230.16, 230.16, 0.0, np.nan], n=[0, 0, 901, -901])
    pd.testing.assert_frame_equal(changed, expected)


def test_each_digit_flips_with_the_papers_chance_to_any_other():
    table = pd.DataFrame({"x": np.repeat([2222, -8888], 10_000)})
    changed = modify_digits(table, p_min=0.1, p_max=0.5, seed=0)["x"]
    assert (changed[10_000:] <= 0).all()
    digits = np.array([list(f"{abs(x):04}") for x in changed], int)
    small, large = digits[:10_000], digits[10_000:]
    assert (small != 2).mean() == pytest.approx(0.1 + 0.4 * 2222 / 8888, abs=0.01)
    assert (large != 8).mean() == pytest.approx(0.5, abs=0.01)
    assert (large != 8).all(axis=1).mean() == pytest.approx(0.5**4, abs=0.01)
    others = np.delete(np.bincount(large.ravel()), 8)
    np.testing.assert_allclose(others / others.sum(), 1 / 9, atol=0.01)


def test_values_that_outgrow_their_type_do_not_wrap_round():
    table = pd.DataFrame(
        {"small": np.full(3, 127, np.int8), "long": np.full(3, 8888888888888888888)}
    )
    reading = Reading(kinds={"long": "number"})
    changed = modify_digits(table, p_max=1, rule="increment", reading=reading)
    assert changed.iloc[0].tolist() == [238, 9999999999999999999]


@pytest.mark.parametrize("options", [{"p_min": 0.3, "p_max": 0.3}, {"p_max": 2}, {"rule": "other"}])
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError):
        modify_digits(pd.DataFrame({"x": [1.5, 2.5]}), **options)
