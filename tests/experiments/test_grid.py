from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tableleak import benchmark
from tableleak.errors import InputError
from tableleak.experiments.grid import read_grid
from tableleak.experiments.parts import build_attack, build_defense, build_generator
from tableleak.experiments.plan import count_cells
from tableleak.experiments.protocols import deal
from tableleak.schema import load_table

EXAMPLES = Path(__file__).parents[2] / "examples"
VALID = {"tables": "[{ gaussian = 90 }]", "generators": '["overfit"]', "attacks": '["dcr"]'}


def write(folder, **settings):
    path = folder / "grid.toml"
    path.write_text("".join(f"{name} = {value}\n" for name, value in (VALID | settings).items()))
    return path


def test_lists_sweep_and_name_their_choices(tmp_path):
    path = write(
        tmp_path,
        attacks='["dcr", { name = "gen-lra", k = [1, 5], encoding = "pca" }]',
        generators='[{ command = ["a", "b"], n = [1, 2], label = "mine {n}" }, "overfit"]',
        seeds="3",
    )
    grid = read_grid(path, None, [])
    assert [a.label for a in grid.attacks][1:] == [f"gen-lra k={k} encoding=pca" for k in (1, 5)]
    assert [g.label for g in grid.generators] == ["mine 1", "mine 2", "overfit"]
    assert grid.generators[1].options == {"command": ["a", "b"], "n": 2}
    assert grid.seeds == (3,)


@pytest.mark.parametrize(
    ("settings", "messages"),
    [
        ({"seed": "[1]", "sizes": "[0]"}, ["no option seed", "sizes takes numbers"]),
        ({"protocol": '["equal"]', "format": "2"}, ["protocol takes one of", "format takes 1"]),
        ({"seeds": "[1, 1]", "multiples": "[nan]"}, ["twice", "multiples takes"]),
        ({"seeds": "[[1]]", "attacks": "[]"}, ["seeds takes", "attacks is empty"]),
        ({"generators": "[]"}, ["both tables and generators"]),
        ({"tables": '["a.csv", "b.csv"]'}, ["a.csv", "b.csv"]),
        ({"tables": '["a/t.csv", "b/t.csv"]'}, ["called 't'"]),
        (
            {"tables": '[{ path = "a", openml = 3 }, { path = 3 }]'},
            ["exactly one", "path has the wrong type"],
        ),
        ({"tables": '[{ sklearn = "x" }, { gaussian = 9, rows = 3 }]'}, ["iris", "option rows"]),
        ({"tables": "[{ gaussian = 90, columns = -1 }]"}, ["columns"]),
        ({"releases": '[{ train = "a" }]'}, ["holdout and synthetic"]),
        ({"attacks": '[{ k = 1 }, { name = "dcr", label = "{k}" }]'}, ["needs a name", "braces"]),
        ({"attacks": '["lev", { name = "dcr", k = 1 }]'}, ["no attack 'lev'", "no option k"]),
        ({"attacks": '[{ name = "gen-lra", k = [0, 1.5] }]'}, ["k=0", "k=1.5", "k takes a whole"]),
        ({"attacks": '[{ name = "domias", encoding = "x" }]'}, ["ordinal, pca, vae"]),
        ({"attacks": '[{ name = "dcr", surrogate = "bnaf" }]'}, ["surrogate is kde"]),
        ({"defenses": '["tlp", "blur"]'}, ["positive tendency", "no such defense"]),
        ({"defenses": '[{ name = "digits", p_max = 2 }]'}, ["p_max <= 1"]),
        ({"generators": '["ctgan", { script = "a.py" }]'}, ["no such generator", "no script"]),
        ({"generators": '[{ name = "overfit", epsilon = 2 }]'}, ["from 0 to 1"]),
        ({"attacks": '["dcr", { name = "dcr", label = "b" }]'}, ["'dcr' and 'b' are the same"]),
        ({"title": "]"}, ["not valid TOML"]),
    ],
)
def test_faults_are_listed_together_before_any_work(tmp_path, settings, messages):
    with pytest.raises(InputError) as caught:
        benchmark(write(tmp_path, **settings), out=tmp_path / "out")
    assert all(message in str(caught.value) for message in messages), caught.value
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "path",
    sorted({*EXAMPLES.rglob("*.toml")} - {*EXAMPLES.glob("policies/*")}),
    ids=lambda path: path.name,
)
def test_the_shipped_grids_are_valid(path, monkeypatch):
    pytest.importorskip("torch")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "is_file", lambda self: True)  # some name tables to download
        grid = read_grid(path, None, [])
    assert all(map(build_attack, grid.attacks))
    assert all(map(build_defense, grid.defenses))
    assert all(build_generator(g, grid.folder) for g in grid.generators if g.name == "command")
    assert count_cells(grid) > 0


@pytest.mark.parametrize(
    ("protocol", "size", "counts"),
    [
        ("gen-lra", None, [800, 100, 100]),
        ("gen-lra", 50, [50, 100, 100]),
        ("levatt", None, [800, 200]),
        ("levatt", 32, [32, 200]),
        ("equal", 250, [250, 250, 250]),
        ("equal", 5000, [333, 333, 333]),
    ],
)
def test_the_protocols_deal_disjoint_parts_and_a_balanced_pool(protocol, size, counts):
    table = load_table(pd.DataFrame({"x": np.arange(1000) + 0.5}))
    sample = deal(table, "x", protocol, size, seed=4)
    parts = [p["x"] for p in (sample.train, sample.holdout, sample.reference) if p is not None]
    assert [len(part) for part in parts] == counts
    assert pd.concat(parts).is_unique
    pool, is_member = sample.pool(150, seed=4)
    assert len(pool) == 2 * is_member.sum() == 2 * min(150, *counts[:2])
    assert pool["x"][is_member].isin(parts[0]).all()
    assert pool["x"][~is_member].isin(parts[1]).all()
    assert not is_member[: len(pool) // 2].all()
    lent = sample.lending_reference(4)
    assert sorted([*lent.holdout["x"], *lent.reference["x"]]) == sorted(parts[1])
