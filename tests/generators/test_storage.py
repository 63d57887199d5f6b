import itertools
import stat
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

torch = pytest.importorskip("torch")

from safetensors import safe_open  # noqa: E402
from safetensors.torch import save_file  # noqa: E402

from tableleak.errors import InputError  # noqa: E402
from tableleak.generators import first_stage, load_generator, make_generator, storage, training  # noqa: E402
from tableleak.generators.domain import Domain  # noqa: E402
from tableleak.progress import listening  # noqa: E402

STORED = Path(__file__).parent / "stored"


def interrupt_at(step):
    steps = itertools.count(1)

    def listen(stage, done):
        if stage.startswith("Training") and next(steps) == step:
            raise KeyboardInterrupt

    return listening(listen)


def test_a_saved_model_is_private_says_so_and_samples_alike(people, small, tmp_path):
    generator = make_generator(**small, epochs=1, tendency=2).fit(people, seed=0)
    generator.save(path := tmp_path / "model.safetensors")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with safe_open(path, "pt") as file:
        assert "as sensitive as the rows" in file.metadata()["notice"]
    assert load_generator(path).sample(40, seed=3).equals(generator.sample(40, seed=3))


def test_a_stored_model_of_format_1_opens():
    made = load_generator(STORED / "model-1.safetensors").sample(50, seed=0)
    assert list(made) == ["age", "job", "hired"]
    assert made["age"].between(20, 59).all() and set(made["job"]) == {"clerk", "nurse"}


def test_a_stored_checkpoint_of_format_1_opens():
    facts, tensors = storage.read(STORED / "checkpoint-1.safetensors", "checkpoint")
    assert training.State(**facts["state"]).epoch == 2
    assert "weights/lm_head.weight" in tensors


def test_a_stored_private_run_of_format_1_resumes_and_claims_nothing(tmp_path):
    columns = {
        "row": {"kind": "identifier"},
        "age": {"kind": "number", "low": 0, "high": 120, "blanks": True},
        "day": {"kind": "date", "low": "2000-01-01", "high": "2030-01-01"},
        "job": {"kind": "category", "labels": ["clerk", "nurse"]},
        "code": {"kind": "text", "length": 2, "alphabet": "ab"},
    }
    schema = {"format": 1, "public": True, "rows": 40, "columns": columns}
    real = pd.DataFrame({"row": np.arange(40), "age": np.arange(40) % 7 + 30})
    real = real.assign(day="2020-02-02", job="clerk", code="ab")
    path, stages = tmp_path / "run", []
    path.write_bytes((STORED / "private-checkpoint-1.safetensors").read_bytes())
    options = {"layers": 1, "width": 2, "heads": 1, "epochs": 2, "epsilon": 8, "schema": schema}
    with listening(lambda stage, done: stages.append(stage)):
        generator = make_generator(**options, checkpoint=path).fit(real, seed=0)
    assert generator.epochs == 2
    assert not any(stage.startswith("Learning the schema") for stage in stages)
    assert generator.budget is None
    # By now the checkpoint is in today's format, and so is a saved model.
    again = make_generator(**options, checkpoint=path).fit(real, seed=0)
    again.save(tmp_path / "model")
    for own in (again, load_generator(tmp_path / "model")):
        [told] = own.scope.sentences(own.budget, 40)
        assert "no privacy guarantee" in told and "0.1.0" in told


def test_a_private_model_of_format_1_claims_nothing(tmp_path, monkeypatch):
    facts, weights = storage.read(STORED / "model-1.safetensors", "model")
    monkeypatch.setitem(storage.FORMATS, "model", ("1",))
    storage.write(tmp_path / "m", "model", facts | {"budget": {"epsilon": 8}}, weights)
    assert load_generator(tmp_path / "m").budget is None


def test_other_files_are_refused(tmp_path, monkeypatch):
    (tmp_path / "cut").write_bytes((STORED / "model-1.safetensors").read_bytes()[:-9])
    for path in (tmp_path / "cut", STORED / "checkpoint-1.safetensors", Path(__file__)):
        with pytest.raises(InputError, match="not a tableleak model"):
            load_generator(path)
    monkeypatch.setitem(storage.FORMATS, "model", ("0",))
    with pytest.raises(InputError, match="has format '1'"):
        load_generator(STORED / "model-1.safetensors")


@pytest.mark.parametrize("seconds", [0, 60], ids=["within an epoch", "after an epoch"])
@pytest.mark.parametrize("kind", ["validated", "dropout", "private", "two stages"])
def test_a_resumed_run_equals_an_unbroken_one(
    people, small, backbones, tmp_path, monkeypatch, seconds, kind
):
    monkeypatch.setattr(training, "_CHECKPOINT_SECONDS", seconds)
    monkeypatch.setattr(first_stage, "_REDRAWN_ROWS", 200)
    age = {"kind": "number", "low": 0, "high": 120}
    schema = {"format": 1, "public": True, "rows": 120, "columns": {"age": age}}
    options = {
        "validated": {"max_epochs": 5, "patience": 1},
        "dropout": {"epochs": 3, "backbone": backbones["gpt2"], "lora": 2},
        "private": {"epochs": 3, "epsilon": 8, "schema": schema},
        "two stages": {"epochs": 3, "epsilon": 8},
    }[kind] | (small | {"batch_size": 32})
    real, path, whole, rest = people[["age"]], tmp_path / "run", [], []
    with listening(lambda stage, done: whole.append(stage)):
        unbroken = make_generator(**options).fit(real, seed=0)
    with pytest.raises(KeyboardInterrupt), interrupt_at(6):
        make_generator(**options, checkpoint=path).fit(real, seed=0)
    with listening(lambda stage, done: rest.append(stage)):
        resumed = make_generator(**options, checkpoint=path).fit(real, seed=0)
    assert rest == [stage for stage in whole if "Training" in stage][4 if seconds else 6 :]
    assert all(map(torch.equal, unbroken.model.parameters(), resumed.model.parameters()))


def test_a_run_without_a_seed_resumes_with_its_own_randomness(people, small, tmp_path):
    def run():
        generator = make_generator(**small, epochs=1, checkpoint=tmp_path / "run")
        return generator.fit(people).sample(20, seed=0)

    assert run().equals(run())


def test_another_runs_checkpoint_is_neither_used_nor_overwritten(people, small, tmp_path):
    path = tmp_path / "run"
    make_generator(**small, epochs=1, plain=True, checkpoint=path).fit(people)
    before = path.read_bytes()
    for plain, rows in ((False, people), (True, people.head(100))):
        with pytest.raises(InputError, match="other rows or with other options"):
            make_generator(**small, epochs=1, plain=plain, checkpoint=path).fit(rows)
    assert path.read_bytes() == before


def test_a_stored_model_of_format_2_opens_with_its_rules_and_histories():
    made = load_generator(STORED / "model-2.safetensors").sample(90, seed=0)
    people = made.groupby("patient", sort=False)
    assert len(made) == 90 and people.ngroups == 30
    assert (people["sex"].nunique() == 1).all() and (made["visit"] == people.cumcount() + 1).all()
    assert (people["day"].diff().dropna() > pd.Timedelta(0)).all()
    assert (made["total"] == made["fee"] + made["drugs"]).all()
    assert made["patient"].str.fullmatch(r"P\d+").all() and made["note"].notna().all()
    assert made["pressure"].str.fullmatch(r"\d+/\d+").all() and "<0.5" in set(made["crp"])


def resume_stored(rows, path, change=lambda tensors: tensors):
    """Return the stages of a run from a stored checkpoint, whose tensors may be changed first."""
    real = pd.DataFrame({"age": np.arange(200) % 40 + 20, "job": ["clerk", "nurse"] * 100})
    with safe_open(STORED / f"{rows}-checkpoint-1.safetensors", "pt") as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        save_file(change(tensors), path, file.metadata())
    options, stages = {"layers": 1, "width": 2, "heads": 1, "epochs": 2}, []
    with listening(lambda stage, done: stages.append(stage)):
        generator = make_generator(**options, plain=rows == "plain", checkpoint=path)
        assert generator.fit(real, seed=0).epochs == 2
    assert storage.read(path, "checkpoint")[0]["format"] == "3"
    return [stage for stage in stages if stage.startswith("Training")]


@pytest.mark.parametrize("rows", ["plain", "redrawn"])
def test_a_checkpoint_of_format_1_resumes(rows, tmp_path, caplog):
    assert resume_stored(rows, tmp_path / "run")[0] == "Training, epoch 2"
    assert ("no privacy guarantee" in caplog.text) == (rows == "redrawn")


@pytest.mark.parametrize("spoil", [lambda head: head[1:], lambda head: 300 * head.flip(0)])
def test_a_checkpoint_with_other_tokens_is_kept_and_not_resumed(spoil, tmp_path, caplog):
    def change(tensors):
        return tensors | {"weights/lm_head.weight": spoil(tensors["weights/lm_head.weight"])}

    assert resume_stored("redrawn", tmp_path / "run", change)[0] == "Training, epoch 1"
    assert storage.read(tmp_path / "run.1", "checkpoint")[0]["format"] == "1"
    assert "run.1" in caplog.text


def test_stored_files_of_later_formats_open():
    made = load_generator(STORED / "model-3.safetensors").sample(60, seed=0)
    assert (made.groupby("patient")["day"].diff().dropna() > pd.Timedelta(0)).all()
    assert (made["left"] - made["day"]).dt.days.between(0, 4).all()
    facts, tensors = storage.read(STORED / "checkpoint-2.safetensors", "checkpoint")
    assert training.State(**facts["state"]).epoch == 1 and "weights/lm_head.weight" in tensors
    private = load_generator(STORED / "model-4.safetensors")
    assert private.budget["redraw_rho"] > 0 and private.scope.is_seeded
    assert [own.labels for own in private.domain.origin.variables] == [
        (),
        ((1, "clerk"), (2, "nurse")),
    ]
    assert set(private.sample(60, seed=0)["job"]) == {"clerk", "nurse"}
    facts, _ = storage.read(STORED / "checkpoint-3.safetensors", "checkpoint")
    assert msgspec.convert(facts["domain"], Domain) == private.domain
