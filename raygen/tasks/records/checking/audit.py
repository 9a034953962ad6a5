"""How faithful the training texts are, and how much the fact check can be trusted."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from raygen.errors import BadRow
from raygen.tasks.records.checking.checker import check, claim
from raygen.tasks.records.checking.verdict import SlotClassifier, Verdict
from raygen.tasks.records.table.notation import ACT, Record, Value, format_record
from raygen.tasks.records.table.splits import Example

ALTERATIONS = ("changed", "dropped", "invented")

_EXAMPLES = 2
_HELD_OUT_PAIRS = 1000


@dataclass
class Findings:
    """About one attribute."""

    rows_with: int = 0
    rows_without: int = 0
    faults: Counter[str] = field(default_factory=Counter)  # by the kinds of `Verdict`
    examples: dict[str, list[tuple[str, str]]] = field(default_factory=dict)  # record and text
    altered: Counter[str] = field(default_factory=Counter)  # by `ALTERATIONS`
    caught: Counter[str] = field(default_factory=Counter)


def audit(
    classifier: SlotClassifier,
    training: Sequence[Example],
    held_out: Sequence[Example],
    *,
    seed: int,
) -> dict[str, Findings]:
    findings = {name: Findings() for name in classifier.codec.table.attributes if name != ACT}
    rng = random.Random(seed)
    for (values, text), verdict in _verdicts(classifier, rng.sample(training, len(training))):
        for name, found in findings.items():
            found.rows_with += name in values
            found.rows_without += name not in values
        for kind, names in verdict._asdict().items():
            for name in findings.keys() & names:
                findings[name].faults[kind] += 1
                examples = findings[name].examples.setdefault(kind, [])
                if len(examples) < _EXAMPLES:
                    facts = {k: v for k, v in values.items() if k != ACT}
                    examples.append((format_record(Record(facts)), text))

    # The record is altered, so that a person's text no longer fits it. No pair is passed over
    # for having failed the check before: that would leave only those that the listener hears well.
    pool: defaultdict[str, list[Value]] = defaultdict(list)
    for values, _ in training:
        for name, value in values.items():
            pool[name].append(value)
    pairs = rng.sample(held_out, min(len(held_out), _HELD_OUT_PAIRS))
    for name, found in findings.items():
        for kind in ALTERATIONS:
            altered = list(_alter(pairs, name, kind, pool[name], rng))
            for _, verdict in _verdicts(classifier, altered):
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


def _verdicts(
    classifier: SlotClassifier, examples: Sequence[Example]
) -> list[tuple[Example, Verdict]]:
    kept, claims = [], []
    for values, text in examples:
        with suppress(BadRow):
            claims.append(claim(classifier.codec, values, text))
            kept.append((values, text))
    return [
        (pair, verdict) for pair, (verdict, _) in zip(kept, check(classifier, claims), strict=True)
    ]
