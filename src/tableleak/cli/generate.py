"""`tableleak generate`."""

import itertools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tableleak.cli import common, options
from tableleak.cli.common import tell
from tableleak.cli.options import given, option
from tableleak.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from tableleak.generators.tuning import Tuning

_TRAINED = ("digits", "text")
_GENERATORS = (*_TRAINED, "redraw", "in-context", "tabpfn")


def generate(
    *,
    train: Annotated[str | None, option(None, "The real rows.", metavar="TABLE")] = None,
    out: Annotated[Path, option(None, "Where to write the synthetic table.", metavar="FILE")],
    generator: Annotated[
        str | None,
        option(None, "digits (the default), text, redraw, in-context or tabpfn.", metavar="NAME"),
    ] = None,
    rows: Annotated[
        int | None, option(None, "How many rows; as many as the real table has.", metavar="N")
    ] = None,
    group: options.Group = None,
    plain: Annotated[
        bool, option(None, "Use the rows as they are, not redrawn. This leaks.", "--plain")
    ] = False,
    seed: Annotated[
        int | None, option(None, "Repeat a run. Keep it secret, like the rows.", metavar="N")
    ] = None,
    epochs: Annotated[
        int | None, option("Training", "Train so long, with no validation split.", metavar="N")
    ] = None,
    preset: Annotated[
        str | None, option("Training", "The paper's settings.", metavar="realtabformer|great")
    ] = None,
    backbone: Annotated[
        str | None, option("Training", "A pretrained model, by name or folder.", metavar="NAME")
    ] = None,
    lora: Annotated[
        int | None, option("Training", "Train only adapters of this rank.", metavar="RANK")
    ] = None,
    batch_size: Annotated[
        int | None, option("Training", "Rows a step, or a prompt.", metavar="N")
    ] = None,
    learning_rate: Annotated[float | None, option("Training", "At its peak.", metavar="X")] = None,
    device: Annotated[
        str | None, option("Training", "CUDA if there is one.", metavar="cpu|cuda")
    ] = None,
    save: Annotated[
        Path | None, option("Training", "Keep the model (sensitive).", metavar="FILE")
    ] = None,
    load: Annotated[
        Path | None, option("Training", "Sample a saved model; train none.", metavar="FILE")
    ] = None,
    tendency: Annotated[
        str | None,
        option(
            "Sampling", "Lift unlikely tokens; auto finds the least that helps.", metavar="T|auto"
        ),
    ] = None,
    temperature: Annotated[float | None, option("Sampling", "1 by default.", metavar="X")] = None,
    holdout: options.Holdout = None,
    reference: options.Reference = None,
    epsilon: Annotated[
        float | None, option("Differential privacy", "Train on this budget.", metavar="X")
    ] = None,
    delta: Annotated[
        float | None, option("Differential privacy", "At most 1e-5 by default.", metavar="X")
    ] = None,
    pretrain: Annotated[
        str | None,
        option(
            "Differential privacy",
            "The rows to learn first; uniform if the schema is public.",
            metavar="redraw|uniform",
        ),
    ] = None,
    endpoint: Annotated[
        str | None, option("In context", "The server that rows are sent to.", metavar="URL")
    ] = None,
    model: Annotated[str | None, option("In context", "Its chat model.", metavar="NAME")] = None,
    key_variable: Annotated[
        str | None, option("In context", "The environment variable with its key.", metavar="NAME")
    ] = None,
    prompt: Annotated[
        str | None,
        option("In context", "own (the default), paper or paper-schema.", metavar="DESIGN"),
    ] = None,
    max_tokens: Annotated[
        int | None, option("In context", "Of a reply; by default, to suit its rows.", metavar="N")
    ] = None,
    reading: options.Reading,
    tolerance: options.Tolerance,
) -> None:
    """Make a synthetic table with a language model. Run it again to resume interrupted training."""
    from tableleak.generators import load_generator, make_generator
    from tableleak.generators.examples import check_request
    from tableleak.generators.tuning import SPENDS_PRIVACY, tune_tendency
    from tableleak.io.files import check_outputs
    from tableleak.io.write import check_table_path
    from tableleak.report.notes import describe_notes
    from tableleak.schema import load_tables

    name, tuned = generator or "digits", tendency == "auto"
    schema = reading.schema if epsilon else None
    sampling = given(temperature=temperature, tendency=None if tuned else _number(tendency))
    chosen = given(plain=plain or None, epochs=epochs, preset=preset, backbone=backbone)
    chosen |= given(group=group, pretrain=pretrain)
    chosen |= given(lora=lora, batch_size=batch_size, learning_rate=learning_rate)
    chosen |= given(epsilon=epsilon, delta=delta, schema=schema, endpoint=endpoint, model=model)
    chosen |= given(key_variable=key_variable, prompt=prompt, max_tokens=max_tokens)
    auditing = holdout or reference or tolerance
    misuses = {
        f"--generator takes {', '.join(_GENERATORS)}.": name not in _GENERATORS,
        "Name the real rows with --train, or a saved model with --load.": not (train or load),
        "--load trains nothing, so it takes only options of sampling.": (
            load and (chosen or generator or save)
        ),
        "--tendency auto needs --train and --holdout.": tuned and not (train and holdout),
        "--holdout, --reference and the tolerances serve --tendency auto.": auditing and not tuned,
        SPENDS_PRIVACY: tuned and epsilon,
        f"The {name} generator has no model of ours, for --tendency or --save.": (
            name not in _TRAINED and (tendency or save)
        ),
    }
    if faults := [fault for fault, made in misuses.items() if made]:
        raise InputError(*faults)
    check_request(1 if rows is None else rows, seed)
    check_table_path(out)
    checkpoint = out.with_name(f"{out.name}.checkpoint") if name in _TRAINED and not load else None
    check_outputs([out, save, checkpoint], [train, holdout, reference, reading.schema, load])
    real: dict[str, Any] = {"train": train, "holdout": holdout, "reference": reference}
    if tuned:  # a fault in these should not wait for training to end
        load_tables(real, reading, group=group)

    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")  # they would tear our own
    with _resumable(checkpoint):
        with common.progress():
            made: Any
            if load:
                made = load_generator(load, device=device, **sampling)
            else:
                chosen |= given(device=device, checkpoint=checkpoint, reading=reading)
                made = make_generator(name, **chosen, **sampling).fit(real["train"], seed=seed)
            if save:
                made.save(save)
                tell(f"Wrote {save}, which is as sensitive as the real rows: keep it with them")
            tuning = None
            if tuned:
                tuning = tune_tendency(
                    made,
                    **real,
                    rows=rows,
                    seed=seed,
                    tolerance=tolerance,
                    reading=reading,
                    group=group,
                )
            else:
                table = _sample(made, rows, seed, out)
        if tuning:
            table = _show(tuning)
        made.domain.write(table, out)
    for note in describe_notes(made.notes):
        tell(note)
    tell(f"Wrote {len(table):,} rows to {out}" + ("" if tuned else ". Audit it before release."))
    if getattr(made, "scope", None) and made.settings.epsilon:
        print(*made.scope.sentences(made.budget, len(table)), sep="\n")
    if tuning:
        raise typer.Exit(common.EXIT_STATUS[tuning.result.verdict])


@contextmanager
def _resumable(checkpoint: Path | None) -> Iterator[None]:
    """Remove the checkpoint after a success. After anything else, say that it is there."""
    if checkpoint and checkpoint.exists():
        tell(f"Resuming from {checkpoint}")
    try:
        yield
    except BaseException:
        if checkpoint and checkpoint.exists():
            tell(f"Kept {checkpoint} to resume from. It is as sensitive as the real rows.")
        raise
    if checkpoint:
        checkpoint.unlink(missing_ok=True)


def _sample(generator: Any, rows: int | None, seed: int | None, out: Path) -> "pd.DataFrame":
    from tableleak.generators import IncompleteError

    try:
        table: pd.DataFrame = generator.sample(rows or generator.domain.rows, seed=seed)
    except IncompleteError as error:
        names = (out.with_name(f"partial{number}-{out.name}") for number in itertools.count(1))
        partial = next(name for name in names if not name.exists())
        generator.domain.write(error.table, partial)
        tell(f"Wrote the {len(error.table):,} rows made so far to {partial}")
        raise
    return table


def _show(tuning: "Tuning") -> "pd.DataFrame":
    """Print what tuning found, and return its table or else end the command."""
    common.present(tuning.result, None, None)
    if tuning.table is None:
        tell(f"No tendency up to {max(tuning.tried):g} ends the signs of a leak; nothing written.")
        raise typer.Exit(
            common.EXIT_STATUS["leak" if tuning.result.verdict == "leak" else "inconclusive"]
        )
    print(f"The tendency that was chosen is {tuning.tendency:g}.")
    return tuning.table


def _number(tendency: str | None) -> float | None:
    try:
        return None if tendency is None else float(tendency)
    except ValueError:
        raise InputError("--tendency takes a number above 0, or auto.") from None
