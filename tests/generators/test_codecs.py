from decimal import Decimal

import msgspec
import numpy as np
import pandas as pd
import pytest

torch = pytest.importorskip("torch")

from tableleak.generators.digits import DigitsCodec  # noqa: E402
from tableleak.generators.domain import Domain, learn_domain  # noqa: E402
from tableleak.generators.sentences import SentenceCodec  # noqa: E402
from tableleak.schema import Reading, load_table  # noqa: E402

AWKWARD = {
    "fraction": ["-0.5", "-0.05", "0.5", "-0.999", "0", ""],
    "wide": ["0.002", "1234567890123456789", "1234567890123456788", "-7", "0.003", "1"],
    "mirror": ["12.34", "43.21", "34.12", "21.43", "12.43", "1.234"],
    "long": ["9223372036854775807", "9223372036854775806", "", "5", "-5", "6"],
    "tiny": ["1.5e-200", "2.5e-3", "7.25e40", "-3e-100", "0", "1.25"],
    "constant": ["7"] * 6,
    "empty": [""] * 6,
    "flag": ["true", "false", "", "true", "true", "false"],
    "day": ["1961-03-04", "2024-02-29", "", "1970-01-01", "1969-12-31", "2300-01-01"],
    "time": [f"2024-01-0{n} 23:59:5{n}" for n in range(1, 7)],
    'a "b", is\nc': ["a, b", "50%2C", "<end>", "Zoë\n北", "", "=1+1"],
    "note": ["so, it is", "a", "", "100% <end>", "ü", "b b"],
}


def random_table(rng):
    columns = {}
    for n in range(4):
        centre, spread = rng.choice([-1, 0, 1]) * 10 ** rng.uniform(0, 6), 10 ** rng.uniform(-1, 5)
        values = rng.normal(centre, spread, 30).round(rng.integers(4))
        columns[f"x{n}"] = np.where(rng.random(30) < rng.choice([0, 0.3]), np.nan, values)
    step = rng.choice([1, 10**3, 10**6, 60 * 10**6, 86_400 * 10**6])
    columns["at"] = (rng.integers(-(10**15), 10**15, 30) // step * step).astype("datetime64[us]")
    kinds = {f"x{n}": "number" for n in range(4)}
    return load_table(pd.DataFrame(columns), reading=Reading(kinds=kinds))


def awkward_table():
    kinds = {"note": "text", "long": "number"}
    return load_table(pd.DataFrame(AWKWARD), reading=Reading(kinds=kinds))


def values(release, table):
    return load_table(release, reading=Reading(kinds=table.kinds)).frame


def write(codec, rows, rng, wanted=None):
    """Run a draft on logits that favour the tokens `wanted`, or on random ones."""
    draft, position = codec.draft(rows, rng), 0
    while not draft.done:
        logits = torch.from_numpy(rng.random((rows, getattr(codec, "vocabulary", 300))) * 9)
        if wanted is not None:
            logits[torch.arange(rows), wanted[:, position]] = 20
        draft.take(draft.options(logits).argmax(1))
        position += 1
    return draft.cells()


@pytest.mark.parametrize("seed", [None, *range(12)])
def test_digits_give_every_value_back_exactly(seed):
    rng = np.random.default_rng(seed or 0)
    table = awkward_table() if seed is None else random_table(rng)
    schema = msgspec.json.decode(msgspec.json.encode(learn_domain(table)), type=Domain)
    codec = DigitsCodec(schema)
    tokens = codec.encode(schema.cells(table.frame), rng).targets
    back = schema.release(write(codec, len(table), rng, tokens), rng)
    pd.testing.assert_frame_equal(values(back, table), table.frame, check_exact=True)


@pytest.mark.parametrize("seed", [None, *range(12)])
def test_any_tokens_that_the_masks_allow_are_a_valid_row(seed):
    rng = np.random.default_rng(seed or 0)
    table = awkward_table() if seed is None else random_table(rng)
    schema = learn_domain(table)
    made = values(schema.release(write(DigitsCodec(schema), 300, rng), rng), table)
    for name, real in table.frame.items():
        filled = made[name].dropna()
        assert real.hasnans or len(filled) == 300
        if table.kinds[name] == "category":
            assert filled.isin(real).all()
        elif table.kinds[name] != "text" and len(filled):
            assert real.dropna().min() <= filled.min() <= filled.max() <= real.dropna().max()


def test_the_masks_allow_the_whole_range_and_no_more():
    schema = learn_domain(load_table(pd.DataFrame({"x": [-1.3, 2.1, None]})))
    made = write(DigitsCodec(schema), 3_000, np.random.default_rng(0))
    assert set(made["x"]) == {"", *(str(Decimal(n) / 10) for n in range(-13, 22))}


def test_many_labels_and_many_columns_keep_the_vocabulary_small():
    rng = np.random.default_rng(0)
    labels = pd.DataFrame({"code": [f"c{n}" for n in range(5_000)] * 2})
    table = load_table(labels, reading=Reading(kinds={"code": "category"}))
    assert DigitsCodec(learn_domain(table)).vocabulary < 50
    wide = DigitsCodec(learn_domain(load_table(pd.DataFrame(rng.random((20, 60)).round(5)))))
    assert wide.length == 300 and wide.vocabulary < 700


def test_sentences_give_every_value_back_exactly(tokenizer):
    table = awkward_table()
    schema = learn_domain(table)
    codec = SentenceCodec(schema, tokenizer, 10_000)
    inputs, _ = codec.encode(schema.cells(table.frame), np.random.default_rng(0))
    wanted = torch.nn.functional.pad(inputs[:, 1:], (0, 1), value=codec.comma)
    rng = np.random.default_rng(0)  # the same seed, and so the same orders of columns
    back = schema.release(write(codec, len(table), rng, wanted), rng)
    pd.testing.assert_frame_equal(values(back, table), table.frame, check_exact=True)


def test_sentences_name_their_columns_in_shuffled_order(tokenizer):
    table = load_table(pd.DataFrame({"age": [39] * 20, "job": ["clerk"] * 20}))
    schema = learn_domain(table)
    codec = SentenceCodec(schema, tokenizer, 100)
    inputs, _ = codec.encode(schema.cells(table.frame), np.random.default_rng(0))
    assert set(tokenizer.decode_batch(inputs.tolist())) == {
        ", age is 39, job is clerk",
        ", job is clerk, age is 39",
    }
