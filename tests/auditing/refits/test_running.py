"""Running a generator many times: as a command, on a cluster, through faults and interruptions."""

import json
import shlex
import stat
import sys
import tempfile
import threading
import time

import numpy as np
import pandas as pd
import pytest
from support import bootstrap, fresh, patients, run_cli

from tableleak import InputError, audit
from tableleak.progress import listening

TRAIN = patients(60, 0)
QUICK = {"train": TRAIN, "attacks": "dcr", "refits": 4, "explain": False}
COPIER = """
import os, random, sys
train, out, rows, seed = sys.argv[1:]
assert not os.stat(os.path.dirname(train)).st_mode & 0o077
header, *lines = open(train).readlines()
open(out, "w").writelines([header, *random.Random(seed).choices(lines, k=int(rows))])
"""


def command(folder, code):
    (folder / "make.py").write_text(code)
    return (
        shlex.join([sys.executable, "-S", str(folder / "make.py")]) + " {train} {out} {rows} {seed}"
    )


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def test_a_command_is_refitted_and_leaves_nothing_behind(tmp_path, scratch, cache):
    TRAIN.to_csv(tmp_path / "all.csv", index=False)
    options = ["--refits", 4, "--workers", 2, "--attacks", "dcr", "--json", tmp_path / "out.json"]
    generator = command(tmp_path, COPIER)
    assert (
        run_cli("audit", "--train", tmp_path / "all.csv", "--generator", generator, *options) == 3
    )
    refits = json.loads((tmp_path / "out.json").read_text())["refits"]
    assert refits["count"] == 4
    assert refits["generator"].endswith(" make.py")
    assert not [*scratch.iterdir(), *cache.iterdir()]


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("import sys; sys.exit(open(sys.argv[1]).read())", "ended with status 1"),
        ("import time; time.sleep(60)", "time limit"),
        ("pass", "without writing"),
        (
            "import sys; open(sys.argv[2], 'w').writelines(open(sys.argv[1]).readlines()[1:])",
            "header",
        ),
        (
            "import sys; open(sys.argv[2], 'w').writelines(open(sys.argv[1]).readlines()[:9])",
            "8 of",
        ),
    ],
)
def test_a_faulty_command_gets_a_clear_error(tmp_path, scratch, code, told):
    with pytest.raises(InputError, match=told) as error:
        audit(**QUICK, generator=command(tmp_path, code), timeout=0.5 if "sleep" in code else 30)
    assert not any(str(income) in str(error.value) for income in TRAIN["income"])
    assert not [*scratch.rglob("*.csv")]


@pytest.mark.parametrize(
    ("generator", "told"),
    [
        (lambda train, rows, seed: {}[train["income"][0]], "KeyError at line"),
        (lambda train, rows, seed: None, "NoneType"),
        (lambda train, rows: train, "three arguments"),
        (lambda train, rows, seed: train.drop(columns="bmi"), "no column 'bmi'"),
        (lambda train, rows, seed: train.map(lambda _: None), "no values"),
        (lambda train, rows, seed: threading.Event().wait(3), "time limit"),
        ("cart", "takes a command"),
        ("python make.py", "must name its input"),
        (7, "must be a command"),
    ],
)
def test_a_faulty_function_gets_a_clear_error(generator, told):
    with pytest.raises(InputError, match=told) as error:
        audit(**QUICK, generator=generator, timeout=1)
    assert not any(str(income) in str(error.value) for income in TRAIN["income"])


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"refits": 1}, "4 or more"),
        ({"workers": 0}, "1 or more"),
        ({"train": TRAIN[:10]}, "25 different people"),
        ({"generator": None, "synthetic": TRAIN}, "Pass --generator"),
    ],
)
def test_bad_options_are_refused(options, told):
    with pytest.raises(InputError, match=told):
        audit(**QUICK | {"generator": fresh} | options)


def test_a_function_gets_its_own_rows_in_their_order_and_types():
    train, calls = TRAIN.astype({"ward": "category"}), []

    def generate(part, rows, seed):
        calls.append((part.copy(), rows, seed))
        part["income"] = 0.0
        return fresh(part, rows, seed)

    steps = []
    with listening(lambda step, _: steps.append(step)):
        audit(**QUICK | {"train": train}, synthetic=fresh(train, 120, 0), generator=generate)
    for part, rows, seed in calls:
        own = train[train["income"].isin(part["income"])].reset_index(drop=True)
        pd.testing.assert_frame_equal(part, own)
        assert (len(part), rows, type(seed)) == (48, 96, int)
    assert len({seed for _, _, seed in calls}) == 4
    assert any(step.startswith("Refitting: 2 of 4, about") for step in steps)


class Interrupted:
    def __init__(self, make, after=None):
        self.make, self.after, self.calls = make, after, 0

    def __call__(self, train, rows, seed):
        if self.calls == self.after:
            raise KeyboardInterrupt
        self.calls += 1
        return self.make(train, rows, seed)


@pytest.mark.parametrize(("edited", "calls"), [(fresh, 2), (bootstrap, 4)])
def test_an_interrupted_audit_goes_on_unless_the_generator_changed(cache, edited, calls):
    with pytest.raises(KeyboardInterrupt):
        audit(**QUICK, generator=Interrupted(fresh, after=3))
    kept = [*cache.rglob("*")]
    assert len(kept) == 4
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [cache, *kept])
    resumed = audit(**QUICK, generator=(again := Interrupted(edited)))
    assert again.calls == calls
    assert not [*cache.iterdir()]
    assert resumed.attacks == audit(**QUICK, generator=edited).attacks


def on_the_global_state(train, rows, seed):
    np.random.seed(seed)
    time.sleep(0.02)
    return fresh(train, rows, np.random.randint(10**6))


def test_a_cluster_gives_the_same_result():
    distributed = pytest.importorskip("distributed")
    settings = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "n_workers": 1}
    settings |= {"threads_per_worker": 4, "dashboard_address": None}
    same = QUICK | {"generator": on_the_global_state}
    with distributed.LocalCluster(**settings) as cluster:
        remote = [audit(**same, workers=n, scheduler=cluster.scheduler_address) for n in (None, 1)]
        with pytest.raises(InputError, match="ZeroDivisionError"):
            audit(**QUICK, generator=lambda *_: 1 / 0, scheduler=cluster.scheduler_address)
    assert remote[0].attacks == remote[1].attacks == audit(**same).attacks


def test_runs_that_fail_together_leave_only_the_log_that_is_named(tmp_path, scratch):
    with pytest.raises(InputError) as error:
        audit(**QUICK, generator=command(tmp_path, "raise SystemExit('no')"), workers=4)
    for thread in threading.enumerate():
        if thread.name == "refit":
            thread.join(10)
    (log,) = scratch.iterdir()
    assert str(log) in str(error.value)
    assert stat.S_IMODE(log.stat().st_mode) == 0o600
