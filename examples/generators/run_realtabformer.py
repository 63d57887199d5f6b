# /// script
# requires-python = ">=3.11,<3.13"
# dependencies = ["cloudpickle", "realtabformer==0.2.4"]
#
# [tool.uv]
# exclude-newer = "2026-01-15T00:00:00Z"
# ///
"""The original REaLTabFormer, at its defaults unless told otherwise.

`--n_layer`, `--n_embd` and `--n_head` shape its GPT-2. `--n_critic 0` turns off the early stop
that guards against copying. `--tendency` samples with TLP. Other options go to the constructor,
and from there to the trainer.
"""

import torch
from handover import DEVICE, serve, take
from realtabformer import REaLTabFormer
from transformers import GPT2Config, LogitsProcessorList


def fit(frame, seed, options):
    take(options, "tendency")
    config = GPT2Config(**{"n_layer": 6, **take(options, "n_layer", "n_embd", "n_head")})
    stopping = take(options, "n_critic", "num_bootstrap")
    model = REaLTabFormer("tabular", config, random_state=seed, report_to="none", **options)
    # The early stop of version 0.2.4 fails on the defaults of both of these arguments.
    model.fit(frame, device=DEVICE, gen_kwargs={}, save_full_every_epoch=0, **stopping)
    return model


def sample(model, rows, options):
    def tlp(input_ids, scores):
        # tableleak's own processor cannot be installed beside this library's transformers.
        finite = scores.isfinite()
        low = scores.where(finite, torch.inf).amin(-1, keepdim=True)
        span = scores.where(finite, -torch.inf).amax(-1, keepdim=True) - low + 1e-8
        curved = low + span * ((scores - low) / span) ** (1 / options["tendency"])
        return curved.where(finite, scores)

    processors = LogitsProcessorList([tlp] if "tendency" in options else [])
    return model.sample(rows, device=DEVICE, logits_processor=processors)


if __name__ == "__main__":
    serve(fit, sample)
