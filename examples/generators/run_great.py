# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["cloudpickle", "be-great==0.0.9"]
#
# [tool.uv]
# exclude-newer = "2025-05-20T00:00:00Z"
# ///
"""The original GReaT, on GPT-2 unless `--llm` names another model.

`--temperature`, `--k` (its batch size) and `--max_length` shape sampling. Other options go to the
constructor, and from there to the trainer.
"""

from be_great import GReaT
from handover import DEVICE, serve, take

SAMPLING = ("temperature", "k", "max_length")


def fit(frame, seed, options):
    take(options, "tendency", *SAMPLING)
    defaults = {"llm": "openai-community/gpt2", "save_strategy": "no", "seed": seed}
    model = GReaT(**defaults | options)
    model.fit(frame)
    # GReaT's own limit of 100 tokens would cut off every row of a wide table.
    rows = [", ".join(f"{c} is {v}" for c, v in row.items()) for row in frame.to_dict("records")]
    return model, max(len(tokens) for tokens in model.tokenizer(rows)["input_ids"]) + 8


def sample(fitted, rows, options):
    if "tendency" in options:
        raise SystemExit("GReaT's sampler takes no logits processor, so it cannot use TLP.")
    model, longest = fitted
    model.model.eval()
    return model.sample(rows, device=DEVICE, **{"max_length": longest} | take(options, *SAMPLING))


if __name__ == "__main__":
    serve(fit, sample)
