"""How faithful the training texts are, and how much the fact check can be trusted."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from raygen.tasks.records.checking.checker import classify
from raygen.tasks.records.checking.verdict import SlotClassifier
from raygen.tasks.records.table.notation import ACT, Record, Value, format_record
from raygen.tasks.records.table.splits import Example

ALTERATIONS = ("changed", "dropped", "invented")

_MAX_EXAMPLES = 2  # of each kind of fault, so that the audit fits on a screen
_MAX_HELD_OUT = 1000  # pairs, which measures each rate to within a few points


@dataclass
class AttributeAudit:
    rows_with: int = 0
    rows_without: int = 0
    faults: Counter[str] = field(default_factory=Counter)  # by the kinds of `Findings`
    examples: dict[str, list[tuple[str, str]]] = field(default_factory=dict)  # record and text
    altered: Counter[str] = field(default_factory=Counter)  # by `ALTERATIONS`
    caught: Counter[str] = field(default_factory=Counter)


def audit(
    classifier: SlotClassifier,
    training: Sequence[Example],
    held_out: Sequence[Example],
    *,
    seed: int,
) -> dict[str, AttributeAudit]:
    findings = {name: AttributeAudit() for name in classifier.codec.table.attributes if name != ACT}
    rng = random.Random(seed)
    shuffled = rng.sample(training, len(training))
    for at, (verdict, _) in classify(classifier, shuffled).items():
        values, text = shuffled[at]
        for name, found in findings.items():
            found.rows_with += name in values
            found.rows_without += name not in values
        for kind, names in verdict._asdict().items():
            for name in findings.keys() & names:
                findings[name].faults[kind] += 1
                examples = findings[name].examples.setdefault(kind, [])
                if len(examples) < _MAX_EXAMPLES:
                    facts = {k: v for k, v in values.items() if k != ACT}
                    examples.append((format_record(Record(facts)), text))

    # Each record is altered so that its text no longer fits it. Pairs that already fail the check
    # are included, since leaving them out would keep only those that the classifier finds easy.
    pairs = rng.sample(held_out, min(len(held_out), _MAX_HELD_OUT))
    for name, found in findings.items():
        pool = [values[name] for values, _ in training if name in values]
        for kind in ALTERATIONS:
            for verdict, _ in classify(classifier, _alter(pairs, name, kind, pool, rng)).values():
                found.altered[kind] += 1
                found.caught[kind] += any(name in names for names in verdict)
    return findings


def _alter(
    pairs: Sequence[Example], name: str, kind: str, pool: Sequence[Value], rng: random.Random
) -> Iterator[Example]:
    for values, text in pairs:
        if (name in values) == (kind == "invented") or not pool:
            continue
        rest = {other: value for other, value in values.items() if other != name}
        if kind == "dropped":
            yield rest, text
        elif (value := rng.choice(pool)) != values.get(name):
            yield rest | {name: value}, text
