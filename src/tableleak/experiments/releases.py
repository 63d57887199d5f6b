"""Training a grid's generator and drawing its releases. This runs on the workers."""

import inspect
import threading
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path

from tableleak.experiments.faults import failure
from tableleak.experiments.grid import Choice
from tableleak.experiments.parts import build_generator
from tableleak.experiments.plan import Draw
from tableleak.experiments.protocols import Sample
from tableleak.experiments.store import Record
from tableleak.schema import Table

# torch has one random state a process, which two threads of a worker must not draw from at once.
_TRAINING = threading.Lock()


def draw_releases(
    choice: Choice, folder: Path, sample: Sample, seed: int, draws: Mapping[str, Draw]
) -> dict[str, bytes | Record]:
    """Train once. Give each release, by key, as a Parquet file, or else why there is none."""
    outcomes: dict[str, bytes | Record] = {}
    with nullcontext() if choice.name == "command" else _TRAINING:
        try:
            generator = build_generator(choice, folder)
            offered = inspect.signature(generator.sample).parameters
            for draw in draws.values():
                if not draw.options.keys() <= offered.keys():
                    reason = f"TLP needs logits, and the {choice.name} generator has none."
                    outcomes[draw.key] = {"status": "skipped", "reason": reason}
            if len(outcomes) < len(draws):
                train = Table.of_values(sample.train, sample.kinds)
                # Anyone with the rows could work out a grid's seed, so it keys no private training.
                is_private = choice.name in ("digits", "text") and choice.options.get("epsilon")
                generator.fit(train, seed=None if is_private else sample.seed(seed, "fit"))
        except Exception as error:
            return dict.fromkeys(draws, failure(error)) | outcomes
        for draw in (draw for name, draw in draws.items() if name not in outcomes):
            try:
                sampling = {"seed": sample.seed(seed, "sample"), **draw.options}
                outcomes[draw.key] = generator.sample(draw.rows, **sampling).to_parquet(index=False)
            except Exception as error:
                outcomes[draw.key] = failure(error)
    return outcomes
