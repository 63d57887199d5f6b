"""`tableleak demo`."""

from pathlib import Path
from typing import Annotated

from tableleak.cli import common, options


def demo(
    out: Annotated[Path, options.option(None, "The folder for its files.", metavar="DIR")] = Path(
        "tableleak-demo"
    ),
) -> None:
    """Audit an honest and a leaky release of a simulated clinic table, and repair the leak."""
    from tableleak.demo import run_demo

    run_demo(out, common.progress)
