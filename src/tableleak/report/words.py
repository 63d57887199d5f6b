"""Wording that the verdict, the terminal and the page share."""

from typing import Any

Stored = dict[str, Any]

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
HEADLINES = {
    "leak": "The release gives away rows that the generator was trained on.",
    "pass": "These attacks found no leak beyond the tolerance.",
    "inconclusive": "This audit can neither show a leak nor rule one out.",
}
ATTACK_SUMMARIES = {
    "levatt": "digits in common",
    "gen-lra": "local likelihood ratio",
    "dcr": "distance to the release",
    "dcr-diff": "distance, against the reference",
    "mc": "synthetic rows very near",
    "density": "density of the release",
    "domias": "density, against the reference",
    "dpi": "share of synthetic neighbours",
    "local-neighborhood": "synthetic rows in a fixed radius",
    "logan": "neural discriminator",
    "classifier": "random forest",
    "copy-lr": "copied values and digits",
    "ensemble": "several attacks combined",
}


def percent(share: float) -> str:
    if 0 < share < 0.0001:
        return "under 0.01%"
    return f"{100 * share:.0f}%" if share >= 0.0995 or not share else f"{100 * share:.2g}%"


def points(share: float) -> str:
    return f"{100 * share:.1f}"


def decimal(value: float) -> str:
    return f"{value:.3f}"


def interval(estimate: Stored, spell: Any = decimal) -> str:
    return f"{spell(estimate['low'])} to {spell(estimate['high'])}"


def standing(attack: Stored, settings: Stored) -> str:
    """`past` a tolerance and significant, `within` both by its bounds, or else `unclear`."""
    tolerance, alpha = settings["tolerance"], settings["alpha"]
    auc, tpr = attack["auc_bounds"], attack["tpr_at_fpr"]["0.01"]["value"]
    if attack["auc_p"] <= alpha and abs(auc["value"] - 0.5) > tolerance["auc"]:
        return "past"
    if attack["tail_p"] <= alpha and tpr > tolerance["tpr"]:
        return "past"
    reach = max(auc["high"] - 0.5, 0.5 - auc["low"])
    return (
        "within"
        if reach <= tolerance["auc"] and attack["tpr_bound"] <= tolerance["tpr"]
        else "unclear"
    )


def column_notes(result: Stored) -> list[str]:
    """The columns that were not used just as they stand."""
    told = []
    for column in result["columns"]:
        if column["use"] != "used":
            told.append(f"Column {column['name']!r} ({column['kind']}) was {column['use']}.")
        if column["note"]:
            told.append(f"Column {column['name']!r}: {column['note']}.")
    return told


def method_notes(result: Stored) -> list[str]:
    """Which rows were scored, and against what."""
    settings, told = result["settings"], []
    if 0 < settings["attacked_rows"] < settings["real_rows"]:
        told.append(
            f"The attacks ran on a random sample of {settings['attacked_rows']:,} of the "
            f"{settings['real_rows']:,} real rows, against the whole release. Copies were counted "
            "on all rows."
        )
    if settings["reference"] == "set aside":
        told.append("A third of the holdout stood in for a reference table, where one was needed.")
    if settings["group"]:
        told.append(f"Rows were scored and permuted by person, as named in {settings['group']!r}.")
    return told
