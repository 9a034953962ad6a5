"""Wording that no entailment model could derive from a row, but that the texts define by their use.

Nothing in `rent: 950` implies "£950 a month", nor does `view: hill` imply "faces the mountains".
Such wording counts as supported only if the texts keep to it almost without exception.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from raygen.tasks.records.grounding.claims import Clause
from raygen.tasks.records.table.notation import cell_text
from raygen.tasks.records.table.schema import Schema
from raygen.text.words import canonical, is_numeral, key

Pattern = tuple[str, ...]  # the content words of a clause

_LEAST_USES = 5
_UNIT_SHARE = 0.9  # of a number's mentions
_UNIT_WINDOW = (2, 3)  # words before and after the number, a glue token among them
_STRAYS = 0.03  # how often a value's wording may be said of another value
_MOST_WORDINGS = 4  # of one value
_COVERAGE = 0.55  # of a value's texts, by its wordings


def find_units(table: Schema, name: str, clauses: Sequence[Clause]) -> set[str]:
    """The words that are nearly always beside a copied number."""
    if not table.attributes[name].numeric:
        return set()
    beside, mentions = Counter[str](), 0
    before, after = _UNIT_WINDOW
    for clause in clauses:
        for at, word in enumerate(clause.words):
            if table.placeholder_owners.get(word) == name:
                window = map(key, clause.words[max(at - before, 0) : at + after + 1])
                beside.update(set(window).intersection(clause.content))
                mentions += 1
    least = max(_UNIT_SHARE * mentions, _LEAST_USES)
    return {word for word, count in beside.items() if count >= least}


def find_paraphrases(
    table: Schema, name: str, texts: Sequence[Sequence[Clause]]
) -> dict[str, list[Pattern]]:
    """The few set phrases for each value of an attribute, if every common value has such.

    A column that merely goes with some wording, as a category goes with a heel or a sleeve, has
    many such phrases for a value, and several of them in one text.
    """
    attribute = table.attributes[name]
    rows: defaultdict[str, list[set[Pattern]]] = defaultdict(list)
    for clauses in texts:
        patterns = {
            clause.content
            for clause in clauses
            if clause.content and not clause.placed and not any(map(is_numeral, clause.content))
        }
        rows[canonical(cell_text(clauses[0].values, name))].append(patterns)
    uses = Counter(pattern for each in rows.values() for patterns in each for pattern in patterns)
    silent = {"", *map(canonical, attribute.unsaid)}

    found = {}
    for value, own in rows.items():
        if value in silent:
            continue
        counts = Counter(pattern for patterns in own for pattern in patterns)
        # Measured against the other rows too, or all phrases would go with a value that most have.
        others = len(texts) - len(own)
        precise = [
            pattern
            for pattern, count in counts.most_common()
            if min(count, others) >= _LEAST_USES
            and uses[pattern] - count <= _STRAYS * min(count, others)
        ]
        usual = precise[:_MOST_WORDINGS]
        covered = sum(not patterns.isdisjoint(usual) for patterns in own)
        crowded = sum(len(patterns.intersection(precise)) > 1 for patterns in own)
        if covered >= _COVERAGE * len(own) and crowded <= 0.05 * covered:
            found[value] = usual
        elif len(own) >= max(len(texts) / 20, 2 * _LEAST_USES):
            return {}
    covered = sum(len(rows[value]) for value in found)
    stated = sum(len(own) for value, own in rows.items() if value not in silent)
    return found if covered >= 0.8 * stated else {}
