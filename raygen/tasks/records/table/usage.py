"""Learn whether the training texts repeat each value, reword it, or inflect the words beside it."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from heapq import nlargest

from raygen.tasks.records.table.columns import RowWords
from raygen.tasks.records.table.markers import is_marker
from raygen.tasks.records.table.mentions import (
    FEW_VALUES,
    Finder,
    Mention,
    learn_statistics,
    neighbours,
)
from raygen.tasks.records.table.schema import Attribute
from raygen.text.words import canonical, is_number

_MIN_PAIRS = 10  # fewer than this say nothing reliable about one value
_MIN_EXAMPLES = 5  # texts that a speaker needs, to learn a rewording or a further placeholder
_REWORDED_SHARE = 0.1  # of a value's texts. Fewer that do not repeat it are just omissions
_NEVER_COPIED_SHARE = 0.25  # a value that fewer of its texts repeat reads badly as it is typed
_REPEATS_QUANTILE = 0.75  # a few texts that say a value again must not let every text do so
_MIN_CONTEXT_SHARE = 0.05  # of the mentions. A rarer value is not worth a class of its own
_MIN_CONTEXT_GAP = 0.25  # in a neighbour's frequency. A smaller gap is style, and not grammar


def learn_usage(attributes: Sequence[Attribute], pairs: Sequence[RowWords], *, plain: bool) -> None:
    """Fill in the attributes, of which only the name, kind and separator are known so far.

    With `plain`, as in the paper, a copied value is a placeholder and nothing more.
    """
    rows = [{a.name: a.items(values.get(a.name)) for a in attributes} for values, _ in pairs]
    texts = [words for _, words in pairs]
    names = [attribute.name for attribute in attributes if attribute.copied]
    copied = [{name: row[name] for name in names} for row in rows]
    statistics = learn_statistics(names, list(zip(copied, texts, strict=True)))
    found = [own for own, _ in map(Finder(statistics).find, copied, texts)]

    for attribute in attributes:
        name = attribute.name
        typed = Counter(item for row in rows for item in row[name])
        spelling = {canonical(item): item for item, _ in reversed(typed.most_common())}
        counts = Counter(spelling[canonical(item)] for item in typed.elements())
        attribute.commonest = max(counts, key=counts.__getitem__, default="")
        attribute.often_empty = sum(not row[name] for row in rows) >= _MIN_PAIRS
        if not attribute.copied:
            attribute.worded = sorted(counts)
            continue
        mentions = [
            [m._replace(value=spelling[canonical(m.value)]) for m in each if m.attribute == name]
            for each in found
        ]
        said = (words[m.start] for each, words in zip(mentions, texts, strict=True) for m in each)
        attribute.whole = all(map(is_number, counts)) and not any("." in word for word in said)
        attribute.statistics = statistics[name]
        _learn_copying(attribute, counts, mentions)
        if plain:
            attribute.worded, attribute.never_copied = [""] if "" in counts else [], []
        elif attribute.separator is None:
            attribute.context_sensitive = _context_sensitive(mentions, texts)


def _learn_copying(
    attribute: Attribute, counts: Counter[str], mentions: Sequence[list[Mention]]
) -> None:
    in_texts = [Counter(mention.value for mention in each) for each in mentions]
    repeats = Counter(value for each in in_texts for value in each)
    times = sorted(count for each in in_texts for count in each.values()) or [1]
    attribute.repeats = times[int(_REPEATS_QUANTILE * len(times))]
    attribute.placeholders = nlargest(_MIN_EXAMPLES, map(len, in_texts))[-1] or 1
    attribute.repeated_markers = [v for v in counts if is_marker(v) and 2 * repeats[v] > counts[v]]
    attribute.worded = [
        value
        for value, count in sorted(counts.items())
        if not value or count - repeats[value] >= max(_MIN_EXAMPLES, _REWORDED_SHARE * count)
    ]
    attribute.never_copied = [
        value
        for value in (attribute.worded if len(counts) <= FEW_VALUES else ())
        if counts[value] >= _MIN_PAIRS and repeats[value] < _NEVER_COPIED_SHARE * counts[value]
    ]


def _context_sensitive(mentions: Sequence[list[Mention]], texts: Sequence[list[str]]) -> list[str]:
    """Common values whose neighbours differ clearly from other values', as "1 room" does."""
    beside: defaultdict[str, Counter[str]] = defaultdict(Counter)
    everywhere = Counter[str]()
    for each, words in zip(mentions, texts, strict=True):
        for mention in each:
            around = [word.replace("an _", "a _") for word in neighbours(mention, words)]
            beside[mention.value].update(around)
            everywhere.update(around)
    total = sum(map(len, mentions))

    def differs(own: Counter[str]) -> bool:
        mine = own.total() / 2  # each mention has two neighbours
        rest = total - mine
        if min(mine, rest) < _MIN_PAIRS or mine < _MIN_CONTEXT_SHARE * total:
            return False
        noise = 2 * math.sqrt(1 / mine + 1 / rest)  # at least four standard errors
        gaps = (abs(own[word] / mine - (n - own[word]) / rest) for word, n in everywhere.items())
        return max(gaps) > max(_MIN_CONTEXT_GAP, noise)

    return sorted(value for value, own in beside.items() if differs(own))
