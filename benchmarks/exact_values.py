"""Count how often the values of some attributes appear verbatim in the generated texts.

    python benchmarks/exact_values.py GENERATED name release_year developer

GENERATED is an output folder whose column `mr` has name[value] lists. No model is used.
"""

import argparse

from raygen.storage.tables import find_column, read_table
from raygen.tasks.records.table.notation import parse_record


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generated")
    parser.add_argument("attributes", nargs="+")
    args = parser.parse_args()
    table = read_table(args.generated)
    records = map(parse_record, table[find_column("mr", table.column_names)].to_pylist())
    rows = list(zip(records, table["generated_text"].to_pylist(), strict=True))
    for name in args.attributes:
        found = [r.values[name] in (text or "") for r, text in rows if r.values.get(name)]
        print(f"{name}: {sum(found)} of {len(found)}")


if __name__ == "__main__":
    main()
