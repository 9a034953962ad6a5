"""How an input differs from the training data: its number of attributes, and unseen values."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from raygen.errors import BadRow
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.column_mapping import RowReader
from raygen.tasks.records.table.notation import ACT, MAX_QUOTED

_MAX_EXAMPLES = 5  # unseen values of one attribute, so that its message stays one line


def profile(codec: Codec, reader: RowReader, rows: Iterable[Mapping[str, Any]]) -> list[str]:
    table = codec.table
    widths, unseen = Counter[int](), Counter[str]()
    examples: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for row in rows:
        try:
            values = reader.read(row)
        except BadRow:
            continue
        widths[len(values.keys() - {ACT})] += 1
        for name, value in values.items():
            attribute = table.attributes[name]
            for item in attribute.items(value):
                if not attribute.is_copied(item) and not table.worded(name, item):
                    unseen[name] += 1
                    if len(examples[name]) < _MAX_EXAMPLES:
                        examples[name][item[:MAX_QUOTED]] = None
    if not widths:
        return []

    wider = sum(count for width, count in widths.items() if width > codec.widest)
    lines = [
        f"Rows have {min(widths)} to {max(widths)} attributes; training's texts state up to "
        f"{codec.widest}. {wider:,} wider rows will be written in groups of attributes."
    ]
    lines += [
        f"{name}: {count:,} rows will be errors, for values that training never had, such as "
        + ", ".join(map(repr, examples[name]))
        for name, count in unseen.items()
    ]
    return lines if unseen else [*lines, "The model can express every value."]
