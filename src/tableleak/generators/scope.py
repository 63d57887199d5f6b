"""What the guarantee of a privately trained model covers, as it is stored and in plain words."""

from collections.abc import Iterator, Mapping
from typing import Literal

from msgspec import Struct

from tableleak.privacy import Guarantee
from tableleak.report.guarantee import Issue, exceptions, promise

Doubt = Literal["earlier", "read"]
_DOUBTS: dict[Doubt, str] = {
    "earlier": "some of its training may have been done by version 0.1.0, whose epsilon may not "
    "hold. Train it again from the start",
    "read": "its table had been read as a whole, so that one row could bear on the others. Give "
    "the generator the file itself",
}


class Scope(Struct, frozen=True):
    person: str | None = None
    """The column that says whose each row is, or None if the guarantee is for one row."""
    is_declared: bool = True
    """Whether a public schema settled the columns, and each row was read on its own."""
    is_seeded: bool = False
    doubt: Doubt | None = None
    """Why no guarantee can be stated."""

    def sentences(self, budget: Mapping[str, float] | None, rows: int) -> Iterator[str]:
        """Yield the guarantee of a table of so many rows, in the words of a release's."""
        if budget is None:
            yield f"This model has no privacy guarantee, since {_DOUBTS[self.doubt or 'earlier']}."
            return
        guarantee = Guarantee.of(budget["epsilon"], budget["delta"])
        series = [Issue("", rows, guarantee, self.person, self.is_seeded, False)]
        yield f"Differentially private: epsilon {guarantee.epsilon:.4g}, delta {guarantee.delta:g}"
        yield promise(guarantee, series)
        spelling, *others = exceptions(series)
        yield from others if self.is_declared else (spelling, *others)
