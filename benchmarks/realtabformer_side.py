"""REaLTabFormer's side of generator_speed.py, which runs it in an environment of its own."""

import json
import sys
import time
import types
from pathlib import Path

import pandas as pd
import torch
from realtabformer import REaLTabFormer
from transformers import GPT2Config, LogitsProcessorList

# The processor's module needs only torch and transformers, so the rest of tableleak stays unloaded.
SOURCE = Path(__file__).parents[1] / "src" / "tableleak"
sys.modules["tableleak"] = types.ModuleType("tableleak")
sys.modules["tableleak"].__path__ = [str(SOURCE)]

from tableleak.defenses.tendency import TendencyLogitsProcessor  # noqa: E402


def main(train: str, epochs: str, rows: str) -> None:

    real = pd.read_csv(train)
    config = GPT2Config(n_layer=3, n_embd=128, n_head=4)
    model = REaLTabFormer(
        "tabular", config, epochs=int(epochs), learning_rate=2e-3, report_to="none"
    )
    figures = {}
    start = time.process_time()
    model.fit(real, device="cpu", n_critic=0)  # without its costly stopping rule
    figures["train"] = time.process_time() - start
    speeds = []
    for batch in (128, 500):  # its default, and a larger one in case that is faster
        start = time.process_time()
        model.sample(int(rows), device="cpu", gen_batch=batch)
        speeds.append(time.process_time() - start)
    figures["sample"] = min(speeds)

    def sample(*processors: TendencyLogitsProcessor) -> pd.DataFrame:
        torch.manual_seed(0)
        return model.sample(128, device="cpu", logits_processor=LogitsProcessorList(processors))

    plain, one, eight = sample(), *(sample(TendencyLogitsProcessor(t)) for t in (1, 8))
    figures["tendency"] = {
        "t = 1 changes nothing": one.equals(plain),
        "t = 8 changes the rows": not eight.equals(plain),
        "t = 8 gives whole rows": len(eight.dropna()) == 128,
    }
    Path("figures.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
