"""The part that the scripts beside this file share: arguments in, a synthetic CSV out.

tableleak calls a script once for each release. The `--model` folder lasts between the calls for
one training table, so only the first call trains.
"""

import argparse
import json
import random
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def serve(fit, sample):
    """Call `fit(frame, seed, options)`, then `sample(model, rows, options)`.

    `options` holds every further `--name value` pair, with values read as JSON where they can be.
    """
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("train", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--rows", type=int, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fit-seed", type=int, default=0)
    parser.add_argument("--kinds", type=Path, help="JSON that maps each column to its kind")
    parser.add_argument("--model", type=Path, help="folder that keeps the trained model")
    args, rest = parser.parse_known_args()
    options = {
        name.removeprefix("--"): _value(text)
        for name, text in zip(rest[::2], rest[1::2], strict=True)
    }

    saved = args.model / "model.pickle" if args.model else None
    if saved and saved.exists():
        model = cloudpickle.loads(saved.read_bytes())
    else:
        _seed(args.fit_seed)
        model = fit(_read(args.train, args.kinds), args.fit_seed, dict(options))
        if saved:
            saved.write_bytes(cloudpickle.dumps(model))
    _seed(args.seed)
    sample(model, args.rows, options).to_csv(args.out, index=False)


def take(options, *names):
    """Remove the named options, and return those that were there."""
    return {name: options.pop(name) for name in names if name in options}


def _read(train, kinds):
    kinds = json.loads(kinds.read_text(encoding="utf-8")) if kinds else {}
    text = {column: str for column, kind in kinds.items() if kind != "number"}
    return pd.read_csv(
        train, dtype=text, keep_default_na=False, na_values=[""], float_precision="round_trip"
    )


def _value(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def _seed(seed):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)
