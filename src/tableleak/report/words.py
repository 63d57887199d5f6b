"""Wording that the verdict, the terminal and the page share."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

from tableleak.auditing.closeness import SHARED
from tableleak.auditing.figures import Assessment, CopyCount
from tableleak.auditing.findings import CRITERIA as CRITERIA
from tableleak.auditing.findings import Code, Finding, Standing, Tolerance, worst_standing
from tableleak.auditing.texts import PARTS, RARE_WORDS
from tableleak.report.explained import Explained
from tableleak.schema import Kind
from tableleak.stats.intervals import Estimate

COPY_KINDS = {
    "exact": "verbatim copies",
    "near": "copies, in all but one column,",
    "close": "very close copies",
    "rare_exact": "verbatim copies of unusual rows, namely",
    "rare_near": "near copies of unusual rows, namely",
}
COPY_ROWS = {
    "exact": "In every column",
    "near": "In all but one column",
    "close": "Very closely",
    "rare_exact": "In every column, among unusual rows",
    "rare_near": "In all but one column, among unusual rows",
}
_OF_AN_ATTACK = (Code.AUC, Code.TPR, Code.TAIL, Code.GROUP)
HEADLINES = {
    "leak": "The release gives away rows that the generator was trained on.",
    "pass": "These attacks found no leak beyond the tolerance.",
    "inconclusive": "This audit can neither show a leak nor rule one out.",
}
LOOSER = "under a looser policy"
REFIT = (
    "If you can run the generator again, pass it with --generator. Refitting it on random parts of "
    "the rows gives a verdict from a few hundred rows, and needs no holdout."
)


def percent(share: float) -> str:
    if 0 < share < 0.0001:
        return "under 0.01%"
    return f"{100 * share:.0f}%" if share >= 0.0995 or not share else f"{100 * share:.2g}%"


def points(share: float) -> str:
    return f"{100 * share:z.1f}"


def decimal(value: float) -> str:
    return f"{value:.3f}"


def interval(estimate: Estimate, spell: Callable[[float], str] = decimal) -> str:
    return f"{spell(estimate.low)} to {spell(estimate.high)}"


def counted(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def people(count: int) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def named(columns: Sequence[str], most: int = 5) -> str:
    most += len(columns) == most + 1  # "and 1 more" is no shorter than its name
    listed = ", ".join(map(repr, columns[:most]))
    more = f" and {len(columns) - most} more" if len(columns) > most else ""
    return f"column{'s' if len(columns) > 1 else ''} {listed}{more}"


def in_columns(columns: Sequence[str]) -> str:
    """Return where something shows, to follow a clause, or nothing if that is not known."""
    return f" in {named(columns)}" if columns else ""


def headline(result: Assessment) -> str:
    past = {finding.code for finding in result.findings if finding.standing is Standing.PAST}
    if past == {Code.EPSILON}:
        return "The generator does not give the privacy that it claims."
    if result.verdict == "leak" and result.refits and result.refits.release != "leak":
        return "The generator gives away rows that it is trained on."
    return HEADLINES[result.verdict]


def verdict(word: str, result: Assessment) -> str:
    """Return the verdict as it is to be shown anywhere: with a warning if its limits are loose."""
    return f"{word} {LOOSER}" if result.settings.tolerance.is_looser else str(word)


def looser(result: Assessment) -> str:
    """Return which tolerances are looser than the defaults."""
    ours, usual = result.settings.tolerance, Tolerance()
    limits = (
        f"{name} {getattr(ours, name):g} in place of {value:g}"
        for name, value in asdict(usual).items()
        if getattr(ours, name) > value
    )
    return f"This verdict is {LOOSER} than the default, with {', '.join(limits)}."


def policy(result: Assessment) -> str:
    settings = result.settings
    limits = "default" if settings.tolerance == Tolerance() else "chosen by the author"
    name = f"Policy: {settings.policy}. " if settings.policy else ""
    return f"{name}Tolerances: {limits}."


def others(result: Assessment) -> str:
    """Return the word for the rows that the attacks set against the training rows."""
    return "left-out" if result.refits else "holdout"


def copy_tables(
    result: Assessment,
) -> list[tuple[str, str, dict[str, CopyCount], dict[str, CopyCount]]]:
    """Return whose copies were counted, against which rows, and the counts of rows and values."""
    own = "the release", "holdout", result.copies, result.copied_values
    if (refits := result.refits) is None:
        return [own]
    mean = "a refit, on average", "left-out", refits.copies, refits.copied_values
    return [own, mean] if refits.release else [mean]


def group_name(column: str, group: str) -> str:
    return f"the group {group!r} of column {column!r}" if column else f"the group {group!r}"


def closeness(finding: Finding) -> str:
    """Return how a release is closer to real rows than other real rows are."""
    whose = "an unseen row" if finding.code is Code.SEEN else "a training row"
    how = "share rare values with" if finding.concerns == SHARED else "lie unusually near to"
    if finding.surplus:
        return (
            f"{finding.surplus.found:,} synthetic rows {how} {whose}, where "
            f"{finding.surplus.expected:,} would if they were other real rows."
        )
    return (
        f"Synthetic rows {how} {whose} more than other real rows do: AUC "
        f"{finding.estimate.value:.2f}, where 0.50 is alike."
    )


def extremes(finding: Finding) -> str:
    """Return how the release hits values that single people have."""
    count = int(finding.estimate.value)
    return (
        f"The release has the very high or very low value of {people(count)} from the training "
        f"data, or one too close to it for chance, in {named(finding.columns)}."
    )


def counted_piece(name: str) -> tuple[str, str]:
    """Return the column behind a count of values, and which pieces of its cells were counted."""
    for suffix, piece in ((RARE_WORDS, "their rare words or numbers"), (PARTS, "part")):
        if name.endswith(suffix):
            return name.removesuffix(suffix), piece
    return name, ""


def _of_attack(result: Assessment, attack: str) -> list[Finding]:
    own = (f for f in result.findings if f.code in _OF_AN_ATTACK and f.concerns == attack)
    return [finding for finding in own if finding.of_refits or not result.refits]


def grounds(result: Assessment, attack: str) -> str:
    """Return why an attack is past its tolerance or unclear, which its averages may not show."""
    told, worst = {}, standing(result, attack)
    for finding in reversed(_of_attack(result, attack)):
        if finding.standing is not worst or worst is Standing.WITHIN:
            continue
        if accused := finding.accused:
            told[finding.code] = f"accuses {accused.members:,} members, {accused.others:,} others"
        elif finding.code is Code.GROUP:
            group = group_name("".join(finding.columns), finding.group)
            told[finding.code] = f"AUC {finding.estimate.value:.2f} in {group}"
        else:
            told[finding.code] = "AUC" if finding.code is Code.AUC else "found at 1%"
    # Where everybody is exposed, so are the far tail and every group.
    overall = [told[code] for code in (Code.AUC, Code.TPR) if code in told]
    return "; ".join(overall or told.values())


def standing(result: Assessment, attack: str) -> Standing:
    """Return the worst standing among an attack's findings."""
    return worst_standing(_of_attack(result, attack))


def input_notes(result: Explained, with_identifiers: bool = True) -> list[str]:
    """Return what is worth knowing about how the files and their columns were read."""
    told = []
    for role, source in result.inputs.items():
        if source.encoding and not source.encoding.lower().startswith(("utf", "ascii")):
            told.append(f"The {role} table was read as {source.encoding}.")
        if source.extras:
            alone = " Release the table alone, as `tableleak protect` writes it."
            told.append(
                f"Beside the {role} table, its file holds {' and '.join(source.extras)}, which the "
                f"audit did not cover.{alone if role == 'synthetic' else ''}"
            )
    for column in result.columns:
        if not column.is_compared and (with_identifiers or column.kind != Kind.IDENTIFIER):
            told.append(f"Column {column.name!r} ({column.kind}) was {column.use}.")
        if column.note:
            told.append(f"Column {column.name!r}: {column.note}.")
    return told


def sample_note(result: Assessment) -> list[str]:
    settings = result.settings
    if not 0 < settings.attacked_rows < settings.real_rows:
        return []
    return [
        f"The attacks ran on a random sample of {settings.attacked_rows:,} of the "
        f"{settings.real_rows:,} real rows, against the whole release. Copies were counted on all "
        "rows."
    ]


def method_notes(result: Assessment) -> list[str]:
    """Which rows were scored, and against what."""
    settings, told = result.settings, sample_note(result)
    if refits := result.refits:
        told.append(
            f"The attacks' figures are means over {refits.count} refits of {refits.generator!r}. "
            "The informed attacker has seen the other refits and knows who was in them; only the "
            "tail of its ROC curve is held to the tolerance."
        )
    if settings.reference == "set aside":
        whose = "each refit's people" if refits else "the holdout"
        told.append(f"A third of {whose} stood in for a reference table, where one was needed.")
    if settings.group:
        told.append(f"Rows were scored and permuted by person, as named in {settings.group!r}.")
    return told


def small_groups(result: Assessment) -> list[str]:
    """Return which groups were too small to examine."""
    return [
        (f"{counted(each.count, 'group')} of {each.column!r}" if each.column else each.first[0])
        + f" ({counted(each.members, 'member')})"
        for each in result.explanation.small_groups
    ]


def epsilon_claim(result: Assessment) -> str:
    """Return the claim of differential privacy that the bound on epsilon refutes."""
    claim = f"with epsilon under {result.explanation.epsilon_lower_bound:.2f}"
    if result.settings.group:
        return f"for a whole person {claim} is refuted. That refutes no claim about single rows"
    return f"{claim} is refuted"
