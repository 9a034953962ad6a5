"""Wording that no entailment model could derive from a row, but that the texts define by their use.

Nothing in `rent: 950` implies "£950 a month", nor does `view: hill` imply "faces the mountains".
Such wording counts as supported only if the texts keep to it almost without exception.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from raygen.tasks.records.grounding.claims import SplitText
from raygen.tasks.records.table.notation import cell_text
from raygen.tasks.records.table.schema import Attribute, Schema
from raygen.text.words import canonical, is_numeral, key

COMMON_VALUE = 0.05  # of the rows. A rarer value has too few texts to judge its column by
MIN_USES = 5  # of a word or a phrase; fewer could go with one fact by chance

_UNIT_SHARE = 0.9  # of a number's mentions. A word that is there less often is a claim of its own
_UNIT_BEFORE, _UNIT_AFTER = 2, 3  # the tokens beside a number that may be its unit: "£950 a month"
_MAX_STRAY_SHARE = 0.03  # allows for a few texts that use one value's phrase of another
_MAX_PHRASES = 4  # for one value; more are descriptions of the things, and not of the value
_MIN_VALUE_COVERAGE = 0.55  # of a value's texts, by its phrases. Many texts omit a fact
_MAX_DOUBLED_SHARE = 0.05  # of those texts. Two phrases in one text do not state the same fact
_MIN_COLUMN_COVERAGE = 0.8  # of the rows, or a column of rare values would pass on one of them


def find_units(table: Schema, name: str, texts: Sequence[SplitText]) -> set[str]:
    """The words that are nearly always beside a copied number."""
    beside, mentions = Counter[str](), 0
    for clause in (clause for text in texts for clause in text.clauses):
        for at, word in enumerate(clause.words):
            if table.placeholder_owners.get(word) == name:
                window = clause.words[max(at - _UNIT_BEFORE, 0) : at + _UNIT_AFTER + 1]
                beside.update(set(map(key, window)).intersection(clause.content))
                mentions += 1
    return {w for w, count in beside.items() if count >= max(_UNIT_SHARE * mentions, MIN_USES)}


def find_set_phrases(attribute: Attribute, texts: Sequence[SplitText]) -> set[str]:
    """The words of the few set phrases for each value, if every common value has such phrases.

    A column that is only correlated with some wording, as a category is with a heel or a sleeve,
    has many phrases for each value, and several of them in one text.
    """
    rows: defaultdict[str, list[set[tuple[str, ...]]]] = defaultdict(list)  # phrases, by value
    for text in texts:
        phrases = (clause.content for clause in text.clauses if not clause.placed)
        value = canonical(cell_text(text.values, attribute.name))
        rows[value].append({each for each in phrases if each and not any(map(is_numeral, each))})
    uses = Counter(phrase for own in rows.values() for phrases in own for phrase in phrases)
    for unstated in ("", *map(canonical, attribute.unsaid)):
        rows.pop(unstated, None)

    words, explained = set[str](), 0
    for own in rows.values():
        counts, others = Counter(each for phrases in own for each in phrases), len(texts) - len(own)
        # The other rows count too, or every phrase would go with a value that most rows have.
        precise = [
            phrase
            for phrase, count in counts.most_common()
            if min(count, others) >= MIN_USES
            and uses[phrase] - count <= _MAX_STRAY_SHARE * min(count, others)
        ]
        covered = sum(not phrases.isdisjoint(precise[:_MAX_PHRASES]) for phrases in own)
        doubled = sum(len(phrases.intersection(precise)) > 1 for phrases in own)
        if covered >= _MIN_VALUE_COVERAGE * len(own) and doubled <= _MAX_DOUBLED_SHARE * covered:
            words.update(*precise[:_MAX_PHRASES])
            explained += len(own)
        elif len(own) >= COMMON_VALUE * len(texts):
            return set()
    return words if explained >= _MIN_COLUMN_COVERAGE * sum(map(len, rows.values())) else set()
