"""Make differentially private releases, to set beside the other defenses.

    python benchmarks/private_releases.py DATA/releases OUT rtf_casp rtf_abalone --epsilon 1 8

Each folder's reference.csv, which shares no row with train.csv, stands in for public knowledge:
the declared ranges and labels come from it. Writes OUT/<folder>/synthetic_dp<epsilon>.csv.
"""

import argparse
import time
from pathlib import Path

from tableleak.generators import make_generator
from tableleak.generators.domain import learn_domain
from tableleak.generators.fields import Number
from tableleak.io.write import write_table
from tableleak.schema import load_table


def public_schema(reference: object) -> dict:
    schema, columns = learn_domain(load_table(reference)), {}
    for field in schema.fields:
        if isinstance(field, Number):
            keys = {"low": field.low, "high": field.high, "decimals": field.decimals}
            columns[field.name] = {"kind": "number", "blanks": field.blanks > 0, **keys}
        else:
            columns[field.name] = {
                "kind": "category",
                "blanks": field.blanks > 0,
                "labels": field.labels,
            }
    return {"format": 1, "public": True, "rows": schema.rows, "columns": columns}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("releases", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--epsilon", type=float, nargs="+", default=[8])
    args = parser.parse_args()
    for folder in args.folders:
        schema = public_schema(args.releases / folder / "reference.csv")
        for epsilon in args.epsilon:
            start = time.process_time()
            generator = make_generator("digits", epsilon=epsilon, schema=schema)
            generator.fit(args.releases / folder / "train.csv", seed=0)
            release = generator.sample(schema["rows"], seed=0)
            write_table(release, args.out / folder / f"synthetic_dp{epsilon:g}.csv")
            print(folder, generator.budget, f"{time.process_time() - start:.0f} core-seconds")


if __name__ == "__main__":
    main()
