"""The test of a claim of differential privacy, in words."""

import math

from tableleak.auditing import Assessment, Code, Finding, Standing
from tableleak.auditing.claims import ATTACKED
from tableleak.auditing.refits.canaries import Oddity
from tableleak.report.messages import Account, Message, Topic

_CAUSES: dict[str, str] = {
    Oddity.RANGE: (
        "Planted values far outside a column's range showed in its output, as they do when it "
        "reads the range from the rows or adds too little noise."
    ),
    Oddity.LABEL: (
        "Planted labels that one person alone had showed in its output, as they do when it reads "
        "the labels from the rows."
    ),
    Oddity.RARE: "Planted rare values showed in its output more often than such noise allows.",
    ATTACKED: "The attacks pick out people in the training data more surely than that allows.",
}
_REMEDY = (
    "Do not rely on the claim. Give the generator ranges and labels that do not come from the "
    "rows, and check its noise."
)


def finding_of(found: Assessment) -> Finding | None:
    return next((each for each in found.findings if each.code is Code.EPSILON), None)


def standing(found: Assessment) -> Standing | None:
    """Return how the claim stands, or None if it could not have been refuted."""
    finding = finding_of(found)
    assert found.claim and finding
    is_open = finding.standing is Standing.PAST or found.claim.unseen_up_to is not None
    return finding.standing if is_open else None


def sentence(found: Assessment) -> str:
    """Return what the test showed, and what it could have missed."""
    claim, finding = found.claim, finding_of(found)
    assert claim and finding
    whose = " for a whole person" if found.settings.group and not claim.canaries else ""
    stated = f"The generator's claim of epsilon {claim.epsilon:g}{whose}"
    least = f"{math.floor(100 * claim.lower_bound) / 100:.2f}"
    if finding.standing is Standing.PAST:
        return f"{stated} is false: epsilon is at least {least}. {_CAUSES[finding.concerns]}"
    how = "the attacks on this release"
    if claim.canaries:
        how = f"{claim.canaries:,} trials with planted people, in {claim.runs} runs"
    told = f"{stated} was not refuted, which does not confirm it. By {how}, epsilon is at least "
    told += f"{least}. "
    if claim.unseen_up_to is None:
        told += (
            f"No claim of {claim.highest_bound:.1f} or more could have been refuted, however false."
        )
    else:
        told += (
            f"Even at best, a true epsilon up to {claim.unseen_up_to:.1f} would probably go "
            "unseen. So may one of any size, if the fault hardly shows in those who were tried."
        )
    if claim.refused:
        told += f" The generator failed on {' and on '.join(claim.refused)}, which went untested."
    return told


def with_claim(found: Assessment, account: Account) -> Account:
    """Add the claim to the account of everything else. A refuted one comes first."""
    told = Message(sentence(found), Topic.CRITERION)
    if standing(found) is not Standing.PAST:
        return Account.of([*account.why, told], account.next_steps)
    others = [f for f in found.findings if f.code is not Code.EPSILON]
    if any(finding.standing is Standing.PAST for finding in others):
        return Account.of([told, *account.why], [*account.next_steps, _REMEDY])
    rest = "The other tests showed no leak, but they try usual people, and the claim covers all."
    return Account.of([told, rest], ["Do not release a table under this claim.", _REMEDY])
