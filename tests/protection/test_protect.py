import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import SHARED, clinic, holds_all_of, honest, needs_shared, run_cli, saved, with_copies

import tableleak
from tableleak import InputError, Reading, Repair, Tolerance, protect

FEW = "levatt,dcr,copy-lr"
SEED = 918273645


@pytest.fixture(scope="module")
def leaky():
    tables = with_copies(honest(2000, seed=1), 0.3)
    for number, table in enumerate(tables.values()):
        table["email"] = [
            f"patient.{7919 * (n + 2000 * (number % 2))}@mail.org" for n in range(2000)
        ]
    return tables


@pytest.fixture(scope="module")
def repair(leaky):
    return protect(**leaky, target="cost", seed=SEED + 1)


def test_a_leaking_release_is_repaired_at_little_cost(leaky, repair):
    assert (repair.before.verdict, repair.after.verdict) == ("leak", "pass")
    assert repair.outcome == "repaired"
    pd.testing.assert_series_equal(repair.table.dtypes, leaky["synthetic"].dtypes)
    assert len(repair.table) == 2000
    assert repair.table.drop(columns="email").merge(leaky["train"]).empty
    assert not repair.table["email"].isin(leaky["train"]["email"]).any()
    before, after = repair.quality_before, repair.quality_after
    assert after["utility"].value > 0.9 * before["utility"].value
    assert after["wasserstein"].value < before["wasserstein"].value + 0.01


def test_the_last_audit_is_that_of_the_table(leaky, repair):
    again = tableleak.audit(**leaky | {"synthetic": repair.table})
    assert (again.verdict, again.attacks) == (repair.after.verdict, repair.after.attacks)


def test_every_stronger_setting_passed_too(repair):
    chosen = repair.final
    assert all(trial.verdict == "pass" for trial in repair.trials[1 : chosen + 1])
    assert all(trial.verdict != "pass" for trial in repair.trials[chosen + 1 :][:1])


def test_reports_hold_no_seed_and_no_cell(repair, tmp_path):
    repair.to_json(tmp_path / "repair.json")
    repair.to_html(tmp_path / "repair.html")
    page = (tmp_path / "repair.html").read_text()
    for text in (page, (tmp_path / "repair.json").read_text(), str(repair), repr(repair)):
        assert not any(secret in text for secret in (str(SEED + 1), "mail.org", "cardiology"))
    assert page.count('aria-label="Highest AUC against') == 3
    assert "<script" not in page


def test_real_rows_choose_the_strength_and_nothing_else():
    release = clinic(300, 9)
    one, other = (
        protect(**honest(60, seed) | {"synthetic": release}, attacks=FEW, seed=1) for seed in (0, 1)
    )
    assert one.trials[one.final].setting == other.trials[other.final].setting
    pd.testing.assert_frame_equal(one.table, other.table)


def test_without_a_seed_the_noise_is_new():
    one, other = (protect(**honest(100), attacks="dcr").table for _ in range(2))
    assert not one.equals(other)


def test_a_release_that_passes_is_written_unchanged(tmp_path):
    tables = honest(1500)
    options = saved(tables, tmp_path)
    release = tmp_path / "synthetic.csv"
    release.write_bytes(release.read_bytes().replace(b"\n", b"\r\n"))
    assert run_cli("protect", *options, "--attacks", "dcr", "--out", tmp_path / "out.csv") == 0
    assert (tmp_path / "out.csv").read_bytes() == release.read_bytes()
    kept = protect(**tables, attacks="dcr")
    assert (kept.outcome, len(kept.trials)) == ("unchanged", 1)
    pd.testing.assert_frame_equal(kept.table, tables["synthetic"])
    assert "needed no repair" in kept._repr_html_()


def test_with_a_small_holdout_the_first_setting_stands_and_nothing_is_claimed(tmp_path, capsys):
    tables = with_copies(honest(400), 0.5) | {"holdout": clinic(60, 5)}
    out, stored = tmp_path / "out.csv", tmp_path / "out.json"
    options = ("--out", out, "--json", stored, "--seed", 0, "--attacks", FEW)
    assert run_cli("protect", *saved(tables, tmp_path), *options) == 4
    result = json.loads(stored.read_text())
    assert (result["verdict"], result["outcome"], result["final"]) == (
        "inconclusive",
        "unproven",
        1,
    )
    assert [trial["counted"] for trial in result["trials"][2:]] == [False]
    assert (
        result["after"]["inputs"]["synthetic"]["sha256"]
        == hashlib.sha256(out.read_bytes()).hexdigest()
    )
    assert pd.read_csv(out).merge(tables["train"]).empty
    assert "Do not count this as a pass" in capsys.readouterr().out


def test_drift_does_not_drive_the_strength_up():
    tables = with_copies(honest(1000), 0.3)
    tables["holdout"]["bmi"] = (tables["holdout"]["bmi"] * 1.15).round(1)
    repair = protect(**tables, attacks=FEW, seed=0)
    assert (repair.before.verdict, repair.outcome) == ("leak", "unproven")
    assert repair.final == 1
    assert "'bmi'" in repair.after.reasons[0]


def test_without_a_holdout_copies_go_but_nothing_passes():
    repair = protect(**with_copies(honest(300), 0.5) | {"holdout": None}, seed=0)
    assert (repair.before.verdict, repair.outcome, repair.quality_after) == (
        "leak",
        "unproven",
        None,
    )
    assert "Training rows copied" in repair.page()


def test_a_wide_table_of_copies_takes_a_stronger_ladder(monkeypatch):
    # The usual first setting already hides these copies, so the search starts at a weaker one.
    monkeypatch.setattr("tableleak.protection.settings._REPAIR_EPSILON", 64.0)
    train, holdout = (
        pd.DataFrame(np.random.default_rng(s).normal(size=(300, 60)).round(3)) for s in (0, 1)
    )
    repair = protect(train=train, holdout=holdout, synthetic=train, attacks="dcr,density", seed=0)
    assert repair.trials[1].verdict == "leak"
    assert repair.after.verdict != "leak"
    assert repair.table.columns.tolist() == list(range(60))


def test_a_column_of_rare_labels_is_made_up_and_checked_for_copies():
    tables = honest(1500)
    for seed, table in enumerate(tables.values()):
        table["ticket"] = [f"T{n}" for n in np.random.default_rng(seed).integers(1500, size=1500)]
    reading = Reading({"ticket": "category"})
    repair = protect(**with_copies(tables, 0.2), attacks="dcr", seed=0, reading=reading)
    assert (repair.before.verdict, repair.after.verdict) == ("leak", "pass")
    assert repair.after.copied_values["ticket"].train_matched == 0
    assert "--column 'ticket=text'" in repair.notes[-1]


def test_where_only_identifiers_leak_only_they_are_replaced(leaky):
    release = clinic(2000, 7).assign(email=leaky["train"]["email"])
    repair = protect(**leaky | {"synthetic": release}, attacks="dcr", seed=0, neighbours=15)
    assert (repair.before.verdict, repair.after.verdict) == ("leak", "pass")
    pd.testing.assert_frame_equal(*(t.drop(columns="email") for t in (repair.table, release)))
    assert not repair.table["email"].isin(release["email"]).any()


def test_no_table_is_written_if_the_strongest_setting_leaks(leaky, tmp_path, capsys):
    """The Digit Modifier leaves copied text."""
    options = saved({role: table[:300] for role, table in leaky.items()}, tmp_path)
    out, page = tmp_path / "out.csv", tmp_path / "out.html"
    options += ["--method", "digits", "--attacks", "dcr", "--out", out, "--html", page]
    assert run_cli("protect", *options, "--column", "email=text") == 3
    assert not out.exists()
    assert "Wrote no table" in capsys.readouterr().err
    assert "there is no table" in page.read_text()


def test_the_digit_modifier_can_close_a_leak():
    tables = with_copies(honest(500), 0.1)
    repair = protect(**tables, method="digits", attacks=FEW, tolerance=Tolerance(0.1, 0.2), seed=0)
    assert (repair.before.verdict, repair.method) == ("leak", "digits")
    assert repair.after.verdict != "leak"
    assert repair.table["ward"].equals(tables["synthetic"]["ward"])


def test_a_files_spelling_is_kept(tmp_path):
    tables = with_copies(honest(300), 0.5)
    for seed, (role, table) in enumerate(tables.items()):
        days = np.datetime64("2023-01-01") + np.random.default_rng(seed).integers(700, size=300)
        table = table.assign(day=days).rename(columns={"ward": "<script>"})
        style = {"sep": ";", "decimal": ",", "na_rep": "n/a", "date_format": "%d.%m.%Y"}
        table.to_csv(tmp_path / f"{role}.csv", index=False, **style)
    paths = {role: tmp_path / f"{role}.csv" for role in tables}
    repair = protect(**paths, out=tmp_path / "out.csv", attacks="dcr", target="<script>", seed=0)
    cells = pd.read_csv(tmp_path / "out.csv", sep=";", dtype=str, keep_default_na=False)
    assert cells["day"].str.fullmatch(r"\d\d\.\d\d\.202\d").all()
    assert cells["glucose"].str.fullmatch(r"\d+,\d|n/a").all()
    assert (cells["glucose"] == "n/a").sum() == repair.table["glucose"].isna().sum() > 0
    assert (
        repair.table["cost"].tolist() == cells["cost"].str.replace(",", ".").astype(float).tolist()
    )
    assert "<script>" not in repair.page()
    protect(**paths, out=tmp_path / "out.xlsx", attacks="dcr", seed=0)
    assert pd.read_excel(tmp_path / "out.xlsx", engine="openpyxl").dtypes[["day", "cost"]].map(
        lambda t: t.kind
    ).tolist() == ["M", "f"]
    protect(**paths, out=tmp_path / "out.parquet", attacks="dcr", target="<script>", seed=0)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), repair.table)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--out", "synthetic.csv"], "never overwritten"),
        (["--out", "out.csv", "--html", "train.csv"], "never overwritten"),
        (["--out", "out.csv", "--json", "out.csv"], "two outputs"),
        (["--out", "out.doc"], "ends in"),
        (["--out", "out.csv", "--target", "weight"], "not a column"),
        (["--out", "out.csv", "--neighbours", "2"], "at least 10"),
        (["--out", "out.csv", "--digit-rule", "increment"], "is for --method digits"),
    ],
)
def test_bad_usage_changes_nothing(tmp_path, monkeypatch, capsys, options, cause):
    monkeypatch.chdir(tmp_path)
    tables = saved(honest(50), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run_cli("protect", *tables, *options) == 2
    assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_unknown_method_is_refused():
    with pytest.raises(InputError, match="redraw, digits"):
        protect(**honest(50), method="shuffle")


def test_a_repair_stored_in_format_1_opens_whole():
    path = Path(__file__).with_name("repair-format-1.json")
    opened = Repair.load(path)
    assert opened.to_dict() == json.loads(path.read_text())
    assert holds_all_of(replace(opened, stored=None).to_dict(), opened.to_dict())
    assert "50 neighbours" in str(opened)
    assert "The trade-off" in opened.page()


@pytest.mark.parametrize(
    "damage", [{"final": 99}, {"trials": [{}]}, {"outcome": "fine"}, {"after": None}, {"format": 0}]
)
def test_a_damaged_repair_is_refused(repair, damage):
    assert Repair.from_dict(json.loads(json.dumps(repair.to_dict()))) == repair
    with pytest.raises(InputError, match="not a repair result"):
        Repair.from_dict(repair.to_dict() | damage)


def test_the_quality_command(tmp_path, capsys):
    options = (*saved(honest(200), tmp_path), "--target", "cost", "--json", tmp_path / "q.json")
    assert not run_cli("quality", *options)
    utility = json.loads((tmp_path / "q.json").read_text())["measures"]["utility"]
    assert f"{utility['value']:.3f}" in capsys.readouterr().out


@needs_shared
def test_a_language_models_copies_are_removed():
    folder = SHARED / "releases" / "ft_credit_g"
    real = {role: folder / f"{role}.csv" for role in ("train", "holdout")}
    repair = protect(**real, synthetic=folder / "synthetic_llama3b.csv", target="target", seed=0)
    assert repair.before.verdict == "leak" != repair.after.verdict
    assert repair.after.copies["exact"].train_matched == 0
    assert repair.quality_after["utility"].value > 0.85 * repair.quality_before["utility"].value


def test_all_that_a_repair_does_not_hand_on_has_a_note(tmp_path):
    tables = with_copies(honest(300), 0.5)
    bmi = tables["synthetic"]["bmi"].astype(object)
    bmi[:62] = ["Okonkwo", "about 23", *["<15"] * 60]
    release = tmp_path / "synthetic.csv"
    release.write_text("Made in March\n\n" + tables["synthetic"].assign(bmi=bmi).to_csv())
    reading = Reading(ignore=["ward"])
    repair = protect(**tables | {"synthetic": release}, attacks="dcr", seed=0, reading=reading)
    notes = " ".join(repair.notes)
    assert "'ward' was dropped" in notes and "ward" not in repair.table
    assert "saved index was dropped" in notes and "lines above the header" in notes
    assert "'bmi' lost its rare stray words, in 2 of" in notes
    assert "'bmi' had common words in place of a value, in 60 of" in notes
    assert not any(word in notes for word in ("Okonkwo", "about 23", "<15"))


def test_a_release_that_passes_says_which_column_it_lost():
    repair = protect(**honest(1500), attacks="dcr", reading=Reading(ignore=["ward"]))
    assert repair.outcome == "unchanged" and "ward" not in repair.table
    assert "'ward' was dropped" in str(repair) and "was dropped" in repair.page()


def test_an_oversampled_class_is_repaired_without_blur():
    tables = honest(2000, seed=3)
    rng, measures = np.random.default_rng(0), ["bmi", "glucose", "creatinine", "cost"]
    for table in tables.values():
        table["ill"] = rng.random(2000) < 0.03
    train, fresh = tables["train"], tables["synthetic"]
    many = train[train["ill"]].sample(1900, replace=True, random_state=0)
    many[measures] = (many[measures] * rng.normal(1, 0.01, (1900, 4))).round(2)
    release = pd.concat([fresh[~fresh["ill"]], many]).sample(frac=1, random_state=0)
    repair = protect(**tables | {"synthetic": release}, attacks="dcr,near-lr", seed=SEED)
    assert [trial.verdict for trial in repair.trials[:2]] == ["leak", "leak"]
    assert repair.table is not None
    assert not repair.trials[repair.final].setting["blur"]


def test_copies_that_the_holdout_has_too_lead_to_no_stronger_setting():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(50, 6, (2400, 3)).round()).add_prefix("x").drop_duplicates()
    tables = {"train": rows[:600], "holdout": rows[600:1200]}
    tables["synthetic"] = pd.concat([rows[:200], rows[1200:1600]]).sample(frac=1, random_state=0)
    repair = protect(**tables, attacks="dcr", seed=SEED)
    exact = repair.after.copies["exact"]
    assert exact.train_matched and exact.holdout_matched and not exact.coinciding
    assert (repair.outcome, repair.final) == ("unproven", 1)
    assert sum(trial.counted for trial in repair.trials) == 2
