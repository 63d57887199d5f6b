import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

torch = pytest.importorskip("torch")

from tableleak.errors import InputError  # noqa: E402
from tableleak.generators import Generator, load_generator, make_generator  # noqa: E402
from tableleak.generators.attention import ROW_ATTENTION, row_cache  # noqa: E402
from tableleak.generators.backbones import scratch_model  # noqa: E402
from tableleak.generators.optimizers import Muon  # noqa: E402
from tableleak.generators.settings import LanguageSettings  # noqa: E402
from tableleak.schema import Reading  # noqa: E402


def test_the_default_stops_by_itself_and_learns_how_columns_relate(people, small):
    generator = make_generator(**small, batch_size=8, patience=4).fit(people, seed=0)
    made = generator.sample(400, seed=0)
    assert isinstance(generator, Generator)
    assert generator.epochs < generator.settings.max_epochs
    assert made.dtypes.equals(people.dtypes) and len(made) == 400
    assert made["age"].corr(made["pay"]) > 0.7
    assert set(made["job"]) == set(people["job"])


def test_only_plain_training_memorises_and_a_tendency_undoes_it(small):
    real = pd.DataFrame({"x": np.random.default_rng(0).uniform(10, 99, 30).round(5)})
    options = small | {"epochs": 120, "learning_rate": 0.01}

    def copied(generator, **sampling):
        return generator.sample(300, seed=0, **sampling)["x"].isin(real["x"]).mean()

    plain = make_generator(**options, plain=True).fit(real, seed=0)
    assert copied(plain) > 0.8
    assert copied(plain, tendency=20) < 0.1
    assert plain.sample(50, seed=1, tendency=1).equals(plain.sample(50, seed=1))
    assert copied(make_generator(**options).fit(real, seed=0)) < 0.01


def test_identifiers_text_and_rare_labels_reach_neither_release_nor_model(people, small, tmp_path):
    people["id"] = np.arange(1, 121)
    people["email"] = [f"zq{n * 7919}x@example.com" for n in range(120)]
    people["note"] = [f"seen by dr qv{n * 104729} on the ward" for n in range(120)]
    people.loc[5, "job"] = "astronaut"
    generator = make_generator(**small, max_epochs=2).fit(people, seed=0)
    made = generator.sample(300, seed=0, tendency=20)
    generator.save(tmp_path / "model")
    everything = made.to_csv().encode() + (tmp_path / "model").read_bytes()
    for secret in ["astronaut", *people["email"], *people["note"]]:
        assert secret.encode() not in everything
    assert made["id"].tolist() == list(range(1, 301))
    assert made["email"].is_unique and made["email"].str.endswith("@example.com").all()


def test_an_order_that_holds_in_every_row_is_kept(small):
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2024-03-01", tz="Europe/Paris") + pd.to_timedelta(
        rng.integers(10**6, size=400), "s"
    )
    real = pd.DataFrame({"start": start, "end": start + pd.Timedelta(minutes=9)})
    made = make_generator(**small, epochs=1).fit(real, seed=0).sample(100, seed=0)
    assert (made["start"] < made["end"]).all()
    assert made.dtypes.equals(real.dtypes)


@pytest.mark.parametrize("plain", [False, True])
def test_awkward_numbers_are_kept_exactly_and_kept_distinct(small, plain):
    cells = {
        "small": ["-0.5", "-0.05", "0.5"],
        "wide": ["0.002", "1234567890123456789", "9876543210987654321"],
        "mirror": ["12.34", "43.21", "34.12"],
    }
    rng = np.random.default_rng(0)
    real = pd.DataFrame({name: rng.permutation(values * 100) for name, values in cells.items()})
    made = make_generator(**small, epochs=2, plain=plain).fit(real, seed=0).sample(100, seed=0)
    for name, values in cells.items():
        assert {Decimal(str(x)) for x in made[name]} == set(map(Decimal, values))


@pytest.mark.parametrize("plain", [False, True])
def test_blanks_and_types_are_kept(small, plain):
    rng = np.random.default_rng(0)
    real = pd.DataFrame(
        {
            "third": pd.Series(rng.normal(5, 1, 150).round(1), dtype="float32"),
            "whole": pd.array(rng.integers(0, 90, 150), "Int64"),
            "label": pd.Categorical(rng.choice(["a", "b"], 150)),
            "flag": rng.random(150) < 0.5,
            "nothing": np.nan,
        }
    )
    for name, count in {"third": 50, "whole": 30, "label": 15}.items():
        real.loc[rng.choice(150, count, replace=False), name] = None
    made = make_generator(**small, epochs=8, plain=plain).fit(real, seed=0).sample(2_000, seed=0)
    assert made.dtypes.equals(real.dtypes) and len(made) == 2_000
    # By default, counts vary as a random sample's do: by 0.04 for a third of 150 rows.
    margin = 0.04 if plain else 0.08
    np.testing.assert_allclose(made.isna().mean(), real.isna().mean(), atol=margin)


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("kind", ["category", "text"])
def test_a_table_of_text_alone(small, plain, kind):
    real = pd.DataFrame({"said": ["yes, do", "no", None] * 200})
    generator = make_generator(**small, epochs=10, plain=plain, reading=Reading({"said": kind}))
    made = generator.fit(real, seed=0).sample(1_000, seed=0)
    assert made["said"].dtype == "str" and len(made) == 1_000
    blanks = 1 if kind == "text" and not plain else 1 / 3  # redraw leaves free text blank
    assert made["said"].isna().mean() == pytest.approx(blanks, abs=0.05)


def test_the_token_limit_comes_from_the_data(small):
    real = pd.DataFrame(np.random.default_rng(0).random((6, 120)).round(9))
    generator = make_generator(**small, epochs=1, plain=True).fit(real, seed=0)
    assert generator.codec.length > 1_024
    assert generator.sample(2, seed=0).notna().all().all()


@pytest.mark.parametrize("name", ["digits", "text"])
def test_rows_longer_than_a_backbone_reads_are_refused(backbones, name):
    real = pd.DataFrame(np.random.default_rng(0).random((600, 12)).round(9))
    with pytest.raises(InputError, match=r"A row takes \d+ tokens, and the backbone reads 64"):
        make_generator(name, backbone=backbones["gpt2"], epochs=1).fit(real)


def test_a_model_that_writes_only_broken_rows_is_given_up(backbones, people):
    generator = make_generator("text", backbone=backbones["llama"], epochs=1).fit(people, seed=0)
    nine = generator.codec.tokenizer.token_to_id("9")
    generator.model.lm_head.register_forward_hook(
        lambda _, __, logits: logits.index_fill(-1, torch.tensor(nine), 99)
    )
    with pytest.raises(InputError, match=r"Only 0 of \d+ .* the value of '(age|pay)' never ended"):
        generator.sample(5, seed=0)


@pytest.mark.parametrize("lora", [None, 4])
@pytest.mark.parametrize("backbone", ["gpt2", "llama"])
@pytest.mark.parametrize("name", ["digits", "text"])
def test_backbones_train_sample_and_load(backbones, people, tmp_path, name, backbone, lora):
    real = people[["job"]].assign(age=people["age"] % 9 + 1)
    options = {"backbone": backbones[backbone], "lora": lora, "learning_rate": 0.02}
    generator = make_generator(name, **options, epochs=6, batch_size=16).fit(real, seed=0)
    made = generator.sample(30, seed=0)
    assert len(made) == 30 and made["age"].between(1, 9).all()
    assert made["job"].isin(real["job"]).all()
    generator.save(tmp_path / "model")
    assert load_generator(tmp_path / "model").sample(30, seed=0).equals(made)


def test_a_backbone_fetches_no_kernels_from_the_hub(backbones, people):
    generator = make_generator(backbone=backbones["gpt2"], epochs=1, plain=True).fit(people)
    assert not generator.model.use_kernels


def test_text_on_distilgpt2(people):
    from huggingface_hub import try_to_load_from_cache

    if not try_to_load_from_cache("distilbert/distilgpt2", "model.safetensors"):
        pytest.skip("run `hf download distilbert/distilgpt2` first")
    real = people[["age", "job"]].head(32)
    made = make_generator("text", lora=4, epochs=1, plain=True).fit(real, seed=0).sample(8, seed=0)
    assert len(made) == 8 and made.dtypes.equals(real.dtypes)
    assert made["age"].between(18, 89).all() and made["job"].isin(real["job"]).all()


def test_row_attention_equals_the_models_own():
    torch.manual_seed(0)
    model = scratch_model(LanguageSettings(layers=2, width=24, heads=3), 20, 9).eval()
    tokens = torch.randint(20, (37, 9))
    with torch.no_grad():
        for block in model.transformer.h:  # so that attention is far from uniform, and counts
            block.attn.c_attn.weight.mul_(15)
        expected = model(tokens).logits
        model.set_attn_implementation(ROW_ATTENTION)
        cache = row_cache(2, 9)
        steps = [model(tokens[:, [p]], cache=cache, use_cache=True).logits for p in range(9)]
    torch.testing.assert_close(torch.cat(steps, 1), expected, atol=2e-5, rtol=0)


def test_a_processor_without_bfloat16_opens_models_and_trains(people, small, tmp_path, monkeypatch):
    make_generator(**small, epochs=1).fit(people, seed=0).save(tmp_path / "model")
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    trained = make_generator(**small, epochs=1).fit(people, seed=0)
    for generator in (trained, load_generator(tmp_path / "model", device="cpu")):
        assert generator.model.dtype == torch.float32
        assert generator.sample(20, seed=0)["age"].between(*generator.domain.fields[0].span).all()


def test_muon_equals_pytorchs():
    torch.manual_seed(0)
    ours, theirs = ([torch.ones(8, 24), torch.ones(24, 8)] for _ in range(2))
    both = Muon(ours), torch.optim.Muon(theirs, weight_decay=0.01, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        for one, other in zip(ours, theirs, strict=True):
            one.grad = other.grad = torch.randn_like(one)
        for optimizer in both:
            optimizer.step()
    assert (ours[0] - 1).abs().max() > 5e-4
    torch.testing.assert_close(ours, theirs, atol=5e-5, rtol=0)


def test_seeds_repeat_a_run_and_leave_torchs_own_generator_alone(people, small):
    def run(seed):
        return make_generator(**small, epochs=1).fit(people, seed=seed).sample(20, seed=seed)

    state = torch.get_rng_state()
    assert run(1).equals(run(1))
    assert not run(None).equals(run(None))
    assert torch.equal(state, torch.get_rng_state())


def test_a_preset_sets_what_options_leave_open():
    settings = make_generator("text", preset="great", batch_size=2).settings
    assert (settings.epochs, settings.batch_size, settings.temperature) == (100, 2, 0.7)
    assert not settings.plain


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch": 3}, "no option epoch"),
        ({"epochs": 0}, "epochs takes a whole number"),
        ({"epochs": 2.5}, "epochs takes a whole number"),
        ({"tendency": float("nan")}, "tendency takes a number"),
        ({"plain": "no"}, "wrong type"),
        ({"lora": 8}, "--backbone"),
        ({"width": 30}, "multiple"),
        ({"preset": "great"}, "preset is realtabformer"),
        ({"epsilon": 1, "pretrain": "uniform"}, "--schema"),
        ({"pretrain": "redraw"}, "--epsilon"),
        ({"device": "cuda:99"}, "no device"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        make_generator("digits", **options)


def test_misuse_is_named(people, small, tmp_path):
    with pytest.raises(InputError, match="no generator 'gan'"):
        make_generator("gan")
    with pytest.raises(InputError, match="Call fit first"):
        make_generator().sample(1)
    with pytest.raises(InputError, match="too few"):
        make_generator().fit(people.head(6))
    with pytest.raises(InputError, match="Cannot load the backbone"):
        make_generator(backbone=str(tmp_path)).fit(people)
    with pytest.raises(InputError, match="number of rows"):
        make_generator(**small, epochs=1).fit(people).sample(0)


def test_without_the_extra_the_error_says_what_to_install():
    code = "import sys; sys.modules['torch'] = None; import tableleak.generators as g; "
    run = subprocess.run([sys.executable, "-c", code + "g.make_generator()"], capture_output=True)
    assert b'pip install ".[llm]"' in run.stderr
