"""Figure 2 of Shen et al. 2019: how often each attribute's value is in the text as it stands.

    python benchmarks/coverage.py MODEL testset.csv

The first rows are the systems of part (a). The others are part (b): distractor decoding against the
input with one attribute masked.
"""

import argparse

from raygen.metrics import coverage
from raygen.storage.tables import read_table
from raygen.tasks.records.notation import parse_record
from raygen.tasks.systems import open_system


def texts(model: str, inputs: list[str], **options) -> list[str]:
    writer = open_system(model, **options).load()
    requests = [writer.parse({"(record)": text}) for text in inputs]
    drafts = writer.decode([request.key for request in requests])
    return [writer.render(*pair).generated_text for pair in zip(requests, drafts, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("inputs", help="a table whose first column has name[value] lists")
    args = parser.parse_args()
    inputs = list(dict.fromkeys(read_table(args.inputs).column(0).to_pylist()))
    records = [parse_record(text).values for text in inputs]
    names = [name for name in max(records, key=len) if name not in ("name", "near")]

    systems = {name: {"system": name} for name in ("base", "reconstructor", "distractor")}
    for name in names:
        systems[f"mask:{name}"] = {"system": "distractor", "decode": {"distractor": f"mask:{name}"}}
    print(f"| System | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for label, options in systems.items():
        shares = coverage(records, texts(args.model, inputs, **options))
        print(f"| `{label}` | {' | '.join(f'{shares[name]:.2f}' for name in names)} |", flush=True)


if __name__ == "__main__":
    main()
