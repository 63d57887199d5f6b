"""Whether any criterion is cleared for a release that is the training table.

python benchmarks/criteria.py FOLDER
"""

import sys
from pathlib import Path

import tableleak
from tableleak.report.plain import STANDINGS, points

for path in sorted(Path(sys.argv[1]).glob("*.csv")):
    train, holdout, _ = tableleak.split(path, holdout=0.3, reference=0)
    # The criteria do not depend on which attacks run.
    result = tableleak.audit(
        train=train, holdout=holdout, synthetic=train, attacks="dcr", explain=False
    )
    standings = [STANDINGS[point.standing].split(" the")[0] for point in points(result)][:3]
    print(f"{path.stem:24}{result.verdict:14}", *(f"{each:14}" for each in standings), flush=True)
