"""People with several rows, in one table or in linked tables."""

import json

import numpy as np
import pandas as pd
import pytest
from support import run_cli

from tableleak import AuditResult, InputError, audit, measure_quality, protect, split
from tableleak.attacks import history
from tableleak.kernels import histories
from tableleak.stats.combining import by_person
from tableleak.stats.roc import Roc

ROLES = ("train", "holdout", "synthetic")
FEW = {"attacks": "near-lr", "group": "patient_id", "explain": False}


def hospital(count, seed, first=1):
    """Patients with very unequal numbers of visits, whose single rows say little."""
    rng = np.random.default_rng(seed)
    patients = pd.DataFrame(
        {
            "patient_id": np.arange(count) + first,
            "sex": rng.choice(["f", "m"], count),
            "age": rng.integers(2, 9, count) * 10,
        }
    )
    owners = patients["patient_id"].repeat(
        np.minimum(1 + rng.lognormal(1.2, 0.8, count), 60).astype(int)
    )
    visits = pd.DataFrame(
        {
            "visit_id": np.arange(len(owners)) + 100 * first,
            "patient_id": owners.to_numpy(),
            "code": rng.choice([*"ABCDEFGH"], len(owners)),
            "days": rng.poisson(3, len(owners)),
        }
    )
    tested = visits["visit_id"].repeat(rng.integers(0, 3, len(visits))).to_numpy()
    labs = pd.DataFrame({"visit_id": tested, "level": rng.lognormal(3, 1, len(tested)).round(3)})
    codes = pd.DataFrame({"code": [*"ABCDEFGH"], "fee": np.arange(8) * 25})
    return {"patients": patients, "visits": visits, "labs": labs, "codes": codes}


def parts(count=400, seed=0):
    """The release's keys start where the training tables' do."""
    starts = (1, count + 1, 1)
    return {r: hospital(count, [seed, n], starts[n]) for n, r in enumerate(ROLES)}


def flat(tables):
    return tables["visits"].merge(tables["patients"]).drop(columns="visit_id")


def with_histories(tables, share, change=lambda rows: rows):
    train, release = tables["train"], tables["synthetic"]
    limit = share * release["patient_id"].max()
    copied = change(train[train["patient_id"] <= limit])
    rows = pd.concat([copied, release[release["patient_id"] > limit]])
    keys = np.random.default_rng(0).permutation(rows["patient_id"].max() + 1) + 70_000
    rows = rows.assign(patient_id=keys[rows["patient_id"]])
    return tables | {"synthetic": rows.sort_values("patient_id", kind="stable", ignore_index=True)}


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows.sample(frac=1, random_state=0),
        lambda rows: rows[rows.groupby("patient_id").cumcount() != 2],
    ],
    ids=["whole", "shuffled", "a visit dropped"],
)
@pytest.mark.parametrize("pairs", [2e9, 1e5], ids=["all pairs", "likely pairs"])
def test_copied_histories_leak_though_no_row_tells(change, pairs, monkeypatch):
    monkeypatch.setattr(history, "_CELL_PAIRS", pairs)
    tables = {role: flat(own) for role, own in parts(700).items()}
    result = audit(**with_histories(tables, 0.12, change), **FEW)
    assert result.verdict == "leak"
    assert result.attacks["person-history"].tpr_at_fpr["0.01"].value > 0.04


def test_honest_people_are_seldom_a_leak_and_enough_of_them_pass():
    verdicts = [audit(**parts(80, seed), **FEW).verdict for seed in range(12)]
    assert verdicts.count("leak") <= 1
    result = audit(**parts(2200) | {"synthetic": parts(300)["synthetic"]}, **FEW)
    assert result.verdict == "pass"
    assert "'codes' belongs to nobody" in str(result)
    assert list(result.tables) == ["patients", "visits", "labs"]


def test_evidence_adds_up_and_many_rows_are_no_sign():
    rng = np.random.default_rng(0)
    sizes = rng.choice([1, 4, 40], 3000)
    person = np.arange(3000).repeat(sizes)
    noise = rng.normal(size=len(person)) + 0.6 * rng.normal(size=3000)[person]
    scores = by_person(noise, person)
    assert Roc(scores[sizes == 40], scores[sizes == 1]).auc().value == pytest.approx(0.5, abs=0.12)
    shifted = rng.normal(size=len(person)) + 0.5 * (person < 300)
    highest = pd.Series(shifted).groupby(person).max().to_numpy()
    ours, theirs = (
        Roc(s[:300], s[300:]).auc().value for s in (by_person(shifted, person), highest)
    )
    assert ours > theirs + 0.1


def test_the_history_kernel_equals_its_definition():
    rng = np.random.default_rng(0)

    def people(sizes):
        codes = rng.integers(3, size=(sum(sizes), 2)).astype(np.int32)
        ranks = np.column_stack([codes[:, 0] / 15, np.full(len(codes), np.inf)]).astype(np.float32)
        chances = ((codes + 1) / 30).astype(np.float32)
        keys = codes[:, 0] * 3 + codes[:, 1]
        return histories.PackedPeople(
            np.cumsum([0, *sizes]), codes, ranks, chances, keys, (keys + 1) / 50
        )

    made, real = people([2, 0, 5]), people([3, 1, 0, 4])
    fast = histories.log_ratios(made, real, np.tile(np.arange(4, dtype=np.int32), (3, 1)))
    for i, j in np.ndindex(3, 4):
        ours, theirs = (np.arange(*p.starts[k : k + 2]) for p, k in ((made, i), (real, j)))
        chances = made.chances[ours, None]
        same = (made.codes[ours, None] == real.codes[theirs]) / chances
        near, gaps = same.copy(), np.abs(made.ranks[ours, None, 0] - real.ranks[theirs, 0])
        near[..., 0] = (1 - gaps / 0.1).clip(0) / chances[..., 0].clip(0.1)
        loose = (0.3 + 0.4 * same + 0.3 * near).prod(axis=2)
        found = np.isin(made.keys[ours], real.keys[theirs]) / made.key_chances[ours]
        exact = np.prod(0.01 + found / (len(theirs) - np.arange(len(ours))).clip(1))
        as_set = np.prod(0.2 + 0.8 * loose.sum(axis=1) / max(1, len(theirs)))
        in_step = np.prod(0.2 + 0.8 * loose.diagonal())
        assert fast[i, j] == pytest.approx(np.log((exact + as_set + in_step) / 3), abs=1e-4)


def saved(tables, folder):
    for role, own in tables.items():
        (folder / role).mkdir()
        for name, table in own.items():
            table.to_csv(folder / role / f"{name}.csv", index=False)
    return [word for role in tables for word in (f"--{role}", folder / role)]


def test_a_leak_three_tables_deep_is_found_and_its_table_named(tmp_path, capsys):
    tables = parts()
    labs = tables["synthetic"]["labs"]
    labs["level"] = np.random.default_rng(0).choice(tables["train"]["labs"]["level"], len(labs))
    files = {name: tmp_path / f"r.{name}" for name in ("json", "html", "csv")}
    options = ["--json", files["json"], "--html", files["html"], "--scores", files["csv"]]
    assert run_cli("audit", *saved(tables, tmp_path), "--group", "patient_id", *options) == 3
    assert "The leak shows in the table 'labs'." in capsys.readouterr().out
    result = AuditResult.load(files["json"])
    assert [each.verdict == "leak" for each in result.tables.values()] == [True, False, False]
    assert result.attacks["labs/columns"].auc.value > 0.8
    assert result.attacks["person-learned"].auc.value > 0.7
    assert result.page() == files["html"].read_text(encoding="utf-8")
    assert "stored" not in json.loads(files["json"].read_text())["tables"]["labs"]
    rows = pd.read_csv(files["csv"]).groupby("table")["person-history"].count().to_dict()
    assert rows == {name: len(tables["train"][name]) for name in result.tables}
    onto_input = ["--json", tmp_path / "train/labs.csv", "--group", "patient_id"]
    assert run_cli("audit", *(f"--{r}={tmp_path / r}" for r in ROLES), *onto_input) == 2


def test_real_keys_in_a_release_leak():
    tables = parts()
    keys = np.random.default_rng(0).integers(10**9, 10**10, 1000)
    for own in tables.values():
        for name in ("patients", "visits"):
            own[name]["patient_id"] = keys[own[name]["patient_id"]]
    assert "In 'patients': The release repeats training values" in audit(**tables, **FEW).reasons[1]


def changed(role, name, change):
    tables = parts(60)
    tables[role][name] = change(tables[role].get(name))
    return {r: {n: t for n, t in own.items() if t is not None} for r, own in tables.items()}


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (changed("train", "patients", lambda t: t[2:]), "'visits' has orphan rows"),
        (changed("holdout", "visits", lambda t: t[9:]), "holdout table 'labs' has orphan rows"),
        (changed("train", "patients", lambda t: pd.concat([t, t[:1]])), "repeated keys: 1 of"),
        (changed("synthetic", "labs", lambda t: None), "'labs' is missing from the synthetic"),
        (changed("synthetic", "notes", lambda t: pd.DataFrame({"a": [1]})), "'notes' is missing"),
        (changed("synthetic", "labs", lambda t: t[["level"]]), "lacks the key column 'visit_id'"),
        (parts(60) | {"synthetic": hospital(9, 0)["visits"]}, "synthetic table is one table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_links_get_a_clear_message(tables, message):
    with pytest.raises(InputError, match=message):
        audit(**tables, **FEW)


def test_a_releases_broken_links_are_told_and_its_rows_still_audited():
    tables = parts(200)
    orphans = tables["train"]["labs"].assign(visit_id=10**7)
    tables["synthetic"]["labs"] = pd.concat([tables["synthetic"]["labs"], orphans])
    result = audit(**tables, **FEW)
    assert result.verdict == "leak"
    assert f"has orphans: {len(orphans):,} rows" in " ".join(str(result).split())


def test_a_table_that_cannot_be_placed_is_asked_about_and_a_schema_settles_it():
    tables = parts(60)
    for own in tables.values():
        own["labs"] = own["labs"].rename(columns={"visit_id": "encounter"})
    with pytest.raises(InputError, match=r"whose rows the table 'labs' holds.*links = "):
        audit(**tables, **FEW)
    schema = {"format": 2, "tables": {"labs": {"links": {"encounter": "visits.visit_id"}}}}
    assert "labs" in audit(**tables, **FEW, schema=schema).tables


def test_a_table_that_people_point_at_is_theirs_and_keys_may_be_called_id():
    tables = parts(150)
    for number, own in enumerate(tables.values()):
        rng, keys = np.random.default_rng(number), own["patients"].pop("patient_id")
        own["patients"] = own["patients"].assign(id=keys, home_id=keys + 5000)
        own["homes"] = pd.DataFrame(
            {"id": keys + 5000, "lat": rng.random(150), "lon": rng.random(150)}
        )
    tables["synthetic"]["homes"] = tables["train"]["homes"]
    assert audit(**tables, **FEW).tables["homes"].verdict == "leak"


def test_linked_tables_are_split_by_person_with_every_row_kept(tmp_path, capsys):
    whole = hospital(200, 0)
    saved({"all": whole}, tmp_path)
    assert run_cli("split", tmp_path / "all", "--out", tmp_path, "--group", "patient_id") == 0
    assert "codes.csv: 8 rows, a lookup table" in capsys.readouterr().out
    found = split(whole, group="patient_id")
    for role, part in found._asdict().items():
        assert part["visits"]["patient_id"].isin(part["patients"]["patient_id"]).all()
        assert part["labs"]["visit_id"].isin(part["visits"]["visit_id"]).all()
        for name, table in part.items():
            pd.testing.assert_frame_equal(pd.read_csv(tmp_path / role / f"{name}.csv"), table)
    for name in ("patients", "visits", "labs"):
        assert sum(len(part[name]) for part in found) == len(whole[name])


def test_the_quality_of_linked_tables_shows_wrong_numbers_of_rows():
    tables = parts()
    visits = tables["synthetic"]["visits"]
    tables["synthetic"]["visits"] = visits[visits.groupby("patient_id").cumcount() < 2]
    quality = measure_quality(**tables, group="patient_id", target="visits.days")
    sizes = quality["visits/rows_per_person"]
    assert sizes.value > 0.5 > 2 * sizes.real
    assert quality["labs/wasserstein"].value < 0.2
    assert quality["visits/utility"].value < 0.1


def test_linked_tables_need_a_key_and_are_not_repaired():
    with pytest.raises(InputError, match="need --group"):
        audit(**parts(20))
    with pytest.raises(InputError, match="audited but not repaired"):
        protect(**parts(20), group="patient_id")
