"""The one list of tests, and the one loop that runs them on a view."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tableleak.auditing.closeness import Closeness
from tableleak.auditing.copying import Copies
from tableleak.auditing.criteria.judging import Criteria
from tableleak.auditing.exposure import Exposure
from tableleak.auditing.extremes import Extremes
from tableleak.auditing.findings import BOUNDED, Check
from tableleak.auditing.inputs import Inputs
from tableleak.auditing.kept import KeptColumns
from tableleak.auditing.membership import Membership
from tableleak.auditing.options import CONFIDENCE
from tableleak.auditing.order import Order
from tableleak.auditing.people import PeopleView, has_histories
from tableleak.auditing.protocol import Ledger, Test
from tableleak.auditing.response import Response
from tableleak.auditing.runs import Run
from tableleak.auditing.subgroups import Groups
from tableleak.auditing.tails import Tails
from tableleak.auditing.views import TableView, View
from tableleak.stats.intervals import critical_value

TESTS: tuple[Test[Any, Any], ...] = (
    Inputs(),
    Response(),
    Copies(),
    Extremes(),
    Membership(),
    Tails(),
    Groups(),
    KeptColumns(),
    Closeness(),
    Order(),
    Criteria(),
    Exposure(),
)
"""Their shares add up to 1. A test may read what those before it wrote in the ledger."""

PEOPLE = None
"""The name of the view of whole people. Every other view has its table's name."""
ViewName = str | None


def view_names(run: Run) -> list[ViewName]:
    return [*run.real, PEOPLE] if has_histories(run) else [*run.real]


def make_views(run: Run) -> Iterable[tuple[ViewName, View]]:
    """Yield the views of a run. That of whole people builds on what the tables' views have seen."""
    tables = [TableView(run, name) for name in run.real]
    yield from ((view.name, view) for view in tables)
    if has_histories(run):
        yield PEOPLE, PeopleView(tables)


def observe(test: Test[Any, Any], view: View) -> Any:
    return test.observe(view) if isinstance(view, test.view) else None


def observe_run(run: Run) -> dict[ViewName, dict[type, Any]]:
    """Return every test's observation of each view, which is all that is kept of a refit."""
    return {name: {type(t): observe(t, view) for t in TESTS} for name, view in make_views(run)}


def judge_view(
    observed: Callable[[Test[Any, Any]], Sequence[Any]], ledger: Ledger, confidence: float
) -> Ledger:
    """Judge each test on what was `observed` in the runs, with bounds at this confidence."""
    stretch = critical_value(confidence, ledger.runs) / critical_value(CONFIDENCE, ledger.runs)
    for test in TESTS:
        if seen := [each for each in observed(test) if each is not None]:
            for found in test.judge(seen, test.share * ledger.level, ledger):
                if isinstance(found, Check):
                    found = found.as_finding()
                ledger.findings.append(found.stretched(stretch) if found.code in BOUNDED else found)
    return ledger
