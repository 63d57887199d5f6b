"""Membership attacks. Each scores evidence without labels; higher means member."""

from collections.abc import Iterable

from tableleak.arrays import Floats
from tableleak.attacks.classifier import Classifier
from tableleak.attacks.columns import Columns
from tableleak.attacks.copy_lr import CopyLR
from tableleak.attacks.density import Density, Domias
from tableleak.attacks.distance import Dcr, DcrDiff, Dpi, LocalNeighborhood, MonteCarlo
from tableleak.attacks.ensemble import Ensemble
from tableleak.attacks.evidence import Attack, Evidence, Parts
from tableleak.attacks.gen_lra import GenLRA
from tableleak.attacks.learned import Learned
from tableleak.attacks.learning import Learner
from tableleak.attacks.levatt import LevAtt
from tableleak.attacks.lines import Lines
from tableleak.attacks.linkage import NearLR
from tableleak.attacks.logan import Logan
from tableleak.attacks.rank_lr import RankLR
from tableleak.attacks.rare_values import RareValues
from tableleak.errors import InputError
from tableleak.schema import Reading

__all__ = [
    "ATTACKS",
    "Attack",
    "Classifier",
    "Columns",
    "CopyLR",
    "Dcr",
    "DcrDiff",
    "Density",
    "Domias",
    "Dpi",
    "Ensemble",
    "Evidence",
    "GenLRA",
    "Learned",
    "Learner",
    "LevAtt",
    "Lines",
    "LocalNeighborhood",
    "Logan",
    "MonteCarlo",
    "NearLR",
    "Parts",
    "RankLR",
    "RareValues",
    "choose",
    "score",
]

_DEFAULTS: tuple[Attack, ...] = (
    LevAtt(),
    GenLRA(),
    Dcr(),
    DcrDiff(),
    MonteCarlo(),
    Density(),
    Domias(),
    Dpi(),
    LocalNeighborhood(),
    Logan(),
    Classifier(),
    CopyLR(),
    Ensemble(),
    NearLR(),
    RankLR(),
    Lines(),
    RareValues(),
    Columns(),
    Learned(),
)
ATTACKS = {attack.name: attack for attack in _DEFAULTS}


def choose(attacks: str | Iterable[str | Attack] | None) -> list[Attack]:
    """Attacks from names, objects or a comma-separated string; all of them for None."""
    if attacks is None:
        return list(_DEFAULTS)
    chosen: dict[str, Attack] = {}
    for wanted in filter(None, attacks.split(",") if isinstance(attacks, str) else attacks):
        attack = ATTACKS.get(wanted.strip().lower()) if isinstance(wanted, str) else wanted
        if attack is None:
            raise InputError(f"There is no attack {wanted!r}. Choose from: {', '.join(ATTACKS)}.")
        if not all(hasattr(attack, member) for member in ("name", "needs_reference", "score")):
            raise InputError("An attack needs a name, needs_reference and score(evidence).")
        if chosen.setdefault(attack.name, attack) != attack:
            raise InputError(f"Two attacks are named {attack.name!r}. Give one another name.")
    if not chosen:
        raise InputError(f"No attack was named. Choose from: {', '.join(ATTACKS)}.")
    return list(chosen.values())


def score(
    attack: str | Attack,
    *,
    candidates: object,
    synthetic: object,
    reference: object = None,
    seed: int = 0,
    reading: Reading | None = None,
) -> Floats:
    """One attack's raw score for each candidate row, in order."""
    (chosen,) = choose([attack])
    if chosen.needs_reference and reference is None:
        raise InputError(f"{chosen.name} needs a reference table of other real rows.")
    evidence = Evidence.from_tables(
        candidates=candidates, synthetic=synthetic, reference=reference, seed=seed, reading=reading
    )
    return chosen.score(evidence)
