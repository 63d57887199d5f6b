"""Several releases, side by side and together."""

import numpy as np
import pandas as pd
import pytest
from support import honest, run_cli, with_copies

from tableleak import Comparison, InputError, compare
from tableleak.report.terminal import plain_text

FEW = {"attacks": "dcr,near-lr"}


def real(tables):
    return {role: tables[role] for role in ("train", "holdout")}


def test_releases_that_show_no_leak_alone_can_leak_together():
    rng = np.random.default_rng(0)

    def draw():
        return pd.DataFrame(rng.integers(6, size=(4000, 6)), columns=[*"abcdef"])

    train, holdout = draw(), draw()
    releases = [
        pd.concat([train[start : start + 40], draw()[40:1500]]) for start in range(0, 480, 40)
    ]
    releases = [each.sample(frac=1, random_state=0, ignore_index=True) for each in releases]
    result = compare(releases, train=train, holdout=holdout, **FEW)
    assert "leak" not in [each.verdict for each in result.releases.values()]
    assert result.verdict == result.together.verdict == "leak"


def test_spellings_row_numbers_and_keys_do_not_spoil_the_stack():
    tables = {role: own.assign(row=np.arange(len(own)) + 1) for role, own in honest(2500).items()}
    tables["holdout"]["row"] += 2500
    other = honest(2500, seed=7)["synthetic"].assign(row=np.arange(2500) + 1)
    other = other.assign(cost=other["cost"].map("${:,.2f}".format)).rename(columns=str.upper)
    for group in (None, "row"):
        result = compare({"a": tables["synthetic"], "b": other}, **real(tables), group=group, **FEW)
        assert result.verdict == "pass"
        assert result.together.inputs["synthetic"].rows == 5000


def test_the_command_writes_what_report_opens(tmp_path, capsys):
    tables = honest(400)
    tables["leaky"] = with_copies(tables, 0.3)["synthetic"]
    paths = {name: tmp_path / f"{name}.csv" for name in tables}
    for name, table in tables.items():
        table.to_csv(paths[name], index=False)
    words = ["--train", paths["train"], "--holdout", paths["holdout"], "--attacks", "dcr"]
    words += [paths["synthetic"], paths["leaky"]]
    assert run_cli("compare", *words, "--json", paths["leaky"]) == 2
    assert run_cli("compare", *words, "--json", tmp_path / "c.json") == 3
    assert "'leaky.csv' (leak)" in capsys.readouterr().out
    assert not run_cli("report", tmp_path / "c.json", "--html", tmp_path / "c.html")
    assert "Risk against quality" in (tmp_path / "c.html").read_text(encoding="utf-8")
    assert list(Comparison.load(tmp_path / "c.json").quality) == ["synthetic.csv", "leaky.csv"]
    (odd := tmp_path / "odd.json").write_text(
        (tmp_path / "c.json").read_text().replace("leaky.csv", "[/b]")
    )
    assert "[/b]" in plain_text(Comparison.load(odd).summary())


def test_a_bad_release_is_named():
    tables = honest(100)
    with pytest.raises(InputError, match="two releases"):
        compare([tables["synthetic"]], **real(tables))
    with pytest.raises(InputError, match="In 'thin'"):
        compare({"a": tables["synthetic"], "thin": tables["synthetic"].iloc[:, 2:]}, **real(tables))
