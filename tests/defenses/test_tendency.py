import math

import pytest

torch = pytest.importorskip("torch")

from transformers import GPT2Config, GPT2LMHeadModel, LogitsProcessorList  # noqa: E402

from tableleak.defenses.tendency import TendencyLogitsProcessor  # noqa: E402
from tableleak.errors import InputError  # noqa: E402

INF, NAN = math.inf, math.nan


@pytest.mark.parametrize(
    ("tendency", "logits", "expected"),
    [
        (2, [0, 1, 4], [0, 2, 4]),  # 4 * sqrt(1 / 4)
        (3, [-5, -4, 3], [-5, -1, 3]),  # -5 + 8 * cbrt(1 / 8)
        (0.5, [0, 2, 4], [0, 1, 4]),  # 4 * (1 / 2) ** 2
        (2, [-INF, 1, 2, NAN, 10], [-INF, 1, 4, NAN, 10]),  # 1 + 9 * sqrt(1 / 9)
        (8, [3, 3, 3], [3, 3, 3]),
        (8, [-INF, 7, -INF], [-INF, 7, -INF]),
        (8, [-INF, -INF], [-INF, -INF]),
    ],
)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_hand_computed_cases(tendency, logits, expected, dtype):
    result = TendencyLogitsProcessor(tendency)(None, torch.tensor([logits], dtype=dtype))
    torch.testing.assert_close(result, torch.tensor([expected], dtype=dtype), equal_nan=True)


def test_each_row_is_scaled_on_its_own():
    logits = torch.tensor([[0.0, 1, 4], [100, 101, 109]])
    result = TendencyLogitsProcessor(2)(None, logits)
    torch.testing.assert_close(result, torch.tensor([[0.0, 2, 4], [100, 103, 109]]))
    assert logits[0, 1] == 1


@pytest.mark.parametrize("tendency", [0, -1, INF, NAN])
def test_a_tendency_must_be_positive(tendency):
    with pytest.raises(InputError):
        TendencyLogitsProcessor(tendency)


def test_inside_generate_one_changes_nothing_and_masks_hold():
    torch.manual_seed(0)
    sizes = {"vocab_size": 12, "n_embd": 8, "n_layer": 1, "n_head": 1, "initializer_range": 1.0}
    model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=None)).eval()

    def generate(*processors):
        torch.manual_seed(1)
        return model.generate(
            torch.zeros(40, 1, dtype=torch.long),
            do_sample=True,
            max_new_tokens=6,
            suppress_tokens=[3],
            logits_processor=LogitsProcessorList(processors),
        )

    lifted = generate(TendencyLogitsProcessor(8))
    assert torch.equal(generate(TendencyLogitsProcessor(1)), generate())
    assert not torch.equal(lifted, generate())
    assert 3 not in lifted
