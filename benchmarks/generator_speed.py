"""Time `digits` against REaLTabFormer 0.2.4, and try the tendency processor inside the latter.

    uv venv rtf
    uv pip install -p rtf realtabformer==0.2.4 "transformers>=4.57,<5" "datasets>=3" "pandas<3"
    python benchmarks/generator_speed.py DATA/releases/rtf_casp/train.csv rtf/bin/python

Both train a GPT-2 of 3 layers, width 128 and 4 heads on 32 rows a step. Each has one thread and
is timed in core-seconds, without its imports.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import torch

from tableleak.generators import make_generator


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("train", type=Path)
    parser.add_argument("python", type=Path, help="the interpreter that has REaLTabFormer")
    parser.add_argument("--epochs", type=int, default=4)
    parser.add_argument("--rows", type=int, default=2_000)
    args = parser.parse_args()
    side = Path(__file__).with_name("realtabformer_side.py")
    command = [str(path.absolute()) for path in (args.python, side, args.train)]
    with tempfile.TemporaryDirectory() as folder:
        run = subprocess.run(
            [*command, str(args.epochs), str(args.rows)],
            cwd=folder,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            capture_output=True,
            text=True,
        )
        if run.returncode:
            raise SystemExit(run.stderr)
        theirs = json.loads(Path(folder, "figures.json").read_text())

    torch.set_num_threads(1)
    make_generator("digits", epochs=1, width=8).fit(args.train).sample(1)  # compiles the kernels
    print(f"REaLTabFormer: {theirs['train'] / args.epochs:.2f} s an epoch, ", end="")
    print(f"{args.rows / theirs['sample']:,.0f} rows a second; {theirs['tendency']}")
    for plain in (True, False):
        generator = make_generator("digits", epochs=args.epochs, plain=plain)
        start = time.process_time()
        generator.fit(args.train, seed=0)
        fitted = time.process_time()
        generator.sample(args.rows, seed=0)
        train, sample = fitted - start, time.process_time() - fitted
        print(
            f"digits, {plain=}: {train / args.epochs:.2f} s an epoch "
            f"({theirs['train'] / train:.1f}x), "
            f"{args.rows / sample:,.0f} rows a second ({theirs['sample'] / sample:.1f}x)"
        )


if __name__ == "__main__":
    main()
