"""What a table is fit for. Each use is judged by its worst part, so no average hides a fault."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from tableleak.errors import InputError
from tableleak.quality.result import Damage, Fitness, Measure, Quality, RegressionPair

FIT = 0.95
"""The score from which on a table is fit for a use."""
PURPOSES = {
    "columns": "summaries of one column",
    "pairs": "cross-tables",
    "people": "following people across rows or tables",
    "kept": "the analyses that you named",
    "regressions": "regressions in general",
    "prediction": "training a model to predict the target",
    "rules": "work that relies on the table's rules",
}
_NAMED = 3  # faults of one use
_NOTABLE = 0.01

Fault = tuple[float, str]
"""How far something is past its limit, and a sentence that names it."""


def judged(quality: Quality) -> Quality:
    """Return a quality with its uses, and the sentence that sums them up."""
    kept = [own for own in quality.regressions if own.is_kept]
    others = [own for own in quality.regressions if not own.is_kept]
    sizes = [x for name, x in quality.items() if name.rpartition("/")[2] == "effect_size"]
    utilities = [x for name, x in quality.items() if name.rpartition("/")[2] == "utility"]
    faults = {
        "columns": [*map(_moved, quality.columns), *map(_shifted, quality.means)],
        "pairs": [*map(_moved, quality.pairs)],
        "people": [_moved(own, "people") for own in quality.people],
        "kept": [*_changed(kept)],
        "regressions": [*_shrunk(sizes), *_changed(others)] if others else [],
        "prediction": [*_weaker(utilities, quality.metric)],
        "rules": [*map(_broken, quality.rules)],
    }
    uses = {name: _use(name, own) for name, own in faults.items() if own}
    return replace(quality, uses=uses, fitness=_sentence(uses))


def read_bars(bars: Sequence[str]) -> dict[str, float]:
    """Return the least score of each use, from texts such as `0.9` and `kept=0.95`."""
    least: dict[str, float] = {}
    for name, _, number in sorted(bar.rpartition("=") for bar in bars):
        try:
            score = float(number)
        except ValueError:
            score = -1
        if not 0 <= score <= 1 or (name and name not in PURPOSES):
            raise InputError(
                "--fail-under takes a score from 0 to 1, alone or after a use, as in `kept=0.95`. "
                f"The uses are: {', '.join(PURPOSES)}."
            )
        least |= dict.fromkeys([name] if name else ["", *PURPOSES], score)
    return least


def shortfalls(quality: Quality | None, least: Mapping[str, float]) -> list[str]:
    """Return a sentence for each use under its least score. One that was singled out must exist."""
    uses, found = quality.uses if quality else {}, []
    for name in (name for name in PURPOSES if name in least):
        if name in uses and uses[name].score < least[name]:
            score = f"{uses[name].score:.3f}, under {least[name]:g}"
            found.append(f"The score for {PURPOSES[name]} is {score}.")
        elif name not in uses and (least.get("") != least[name] or not uses):
            found.append(f"The score for {PURPOSES[name]} was not measured.")
    return found


def _use(name: str, faults: Sequence[Fault]) -> Fitness:
    worst = sorted(faults, reverse=True)
    named = [text for size, text in worst[:_NAMED] if size > _NOTABLE]
    return Fitness(PURPOSES[name], 1 - min(worst[0][0], 1.0), named)


def _sentence(uses: Mapping[str, Fitness]) -> str:
    fit = _listed([own.purpose for own in uses.values() if own.score >= FIT], "and")
    unfit = _listed([own.purpose for own in uses.values() if own.score < FIT], "or")
    if fit and unfit:
        return f"The table is fit for {fit}; it is not fit for {unfit}."
    if fit or unfit:
        return f"The table is fit for {fit}." if fit else f"The table is not fit for {unfit}."
    return "The table has no column whose quality could be measured."


def _listed(items: Sequence[str], word: str) -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def _moved(damage: Damage, unit: str = "rows") -> Fault:
    names = " by ".join(map(repr, damage.columns))
    return damage.shortfall, (
        f"In {names}, {damage.value:.0%} of the {unit} would have to move to match real ones, "
        f"where chance explains {damage.limit or 0:.0%}."
    )


def _shifted(damage: Damage) -> Fault:
    return damage.shortfall, (
        f"The mean of {damage.columns[0]!r} is off by {damage.value:.2g} standard deviations, "
        f"where chance explains {damage.limit or 0:.2g}."
    )


def _broken(damage: Damage) -> Fault:
    names = ", ".join(map(repr, damage.columns))
    return damage.shortfall, (
        f"A rule on {names} ({damage.kind}) is broken in {damage.value:.0%} of the rows, against "
        f"{damage.real:.0%} of real ones."
    )


def _changed(regressions: Sequence[RegressionPair]) -> Iterator[Fault]:
    for regression in regressions:
        for effect in regression.effects:
            yield (
                effect.shortfall,
                f"In {regression.title}, the effect of {effect.term} is {effect.value:.2g}, where "
                f"the real one is {effect.real:.2g}.",
            )


def _shrunk(sizes: Sequence[Measure]) -> Iterator[Fault]:
    for own in sizes:
        if own.value is not None and own.limit is not None:
            past = max(0.0, abs(own.value - 1) - (1 - own.limit))
            yield past, f"Clear effects have {own.value:.0%} of their real size, on average."


def _weaker(utilities: Sequence[Measure], metric: str | None) -> Iterator[Fault]:
    for own in utilities:
        if own.value is not None and own.real is not None and own.limit is not None:
            skill = max(own.real - (0.5 if metric == "AUC" else 0), 0.05)
            yield (
                max(0.0, own.limit - own.value) / skill,
                f"A model that is trained on it has an {metric} of {own.value:.2f}, against "
                f"{own.real:.2f} from real rows.",
            )
