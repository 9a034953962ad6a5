"""Learn how the training texts treat each value: repeat it, reword it, or bend around it."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from raygen.tasks.records.table.columns import Pair
from raygen.tasks.records.table.markers import is_marker
from raygen.tasks.records.table.mentions import (
    FEW_VALUES,
    Finder,
    Mention,
    learn_habits,
    neighbours,
)
from raygen.tasks.records.table.schema import Attribute
from raygen.text.words import canonical, is_number

_ENOUGH = 10  # pairs, to say anything about one value


def learn_usage(
    attributes: Sequence[Attribute], pairs: Sequence[Pair], *, plain: bool
) -> list[Attribute]:
    """The attributes, whose kind is decided, with the rest filled in.

    With `plain`, as in the paper, a copied value is a placeholder and nothing more.
    """
    rows = [{a.name: a.items(values.get(a.name)) for a in attributes} for values, _ in pairs]
    texts = [words for _, words in pairs]
    names = [attribute.name for attribute in attributes if attribute.copied]
    copied = [({name: row[name] for name in names}, words) for row, words in zip(rows, texts)]  # noqa: B905
    habits = learn_habits(names, copied)
    finder = Finder(habits)
    found = [finder.find(items, words)[0] for items, words in copied]

    learned = []
    for attribute in attributes:
        name = attribute.name
        typed = Counter(item for row in rows for item in row[name])
        spelling = {canonical(item): item for item, _ in reversed(typed.most_common())}
        counts = Counter(spelling[canonical(item)] for item in typed.elements())
        usage: dict[str, object] = {"commonest": max(counts, key=counts.__getitem__, default="")}
        usage["often_empty"] = sum(not row[name] for row in rows) >= _ENOUGH
        if attribute.copied:
            mentions = [
                [m._replace(value=spelling[canonical(m.value)]) for m in each if m[2] == name]
                for each in found
            ]
            usage |= _copying(counts, mentions) | {"habits": habits[name]}
            said = (
                words[m.start] for each, words in zip(mentions, texts, strict=True) for m in each
            )
            usage["whole"] = all(map(is_number, counts)) and not any("." in word for word in said)
            if plain:
                usage |= {"worded": [""] if "" in counts else [], "never_copied": []}
            elif attribute.separator is None:
                usage |= {"bending": _bending(mentions, texts)}
        else:
            usage |= {"worded": sorted(counts)}
        learned.append(Attribute.model_validate(attribute.model_dump() | usage))
    return learned


def _copying(counts: Counter[str], mentions: Sequence[list[Mention]]) -> dict[str, object]:
    values = [{mention.value for mention in each} for each in mentions]
    repeats = Counter(value for each in values for value in each)
    worded = [
        value
        for value, count in sorted(counts.items())
        if not value or count - repeats[value] >= max(_ENOUGH / 2, count / 10)
    ]
    seldom = [value for value in worded if _ENOUGH <= counts[value] > 4 * repeats[value]]
    lengths = sorted(map(len, values), reverse=True)
    times = sorted(n for each in mentions for n in Counter(m.value for m in each).values())
    return {
        "repeats": times[len(times) * 3 // 4] if times else 1,
        "worded": worded,
        "repeated_markers": [v for v in counts if is_marker(v) and 2 * repeats[v] > counts[v]],
        "never_copied": seldom if len(counts) <= FEW_VALUES else [],  # a name is always copied
        # As many as a handful of texts have shown the use of.
        "placeholders": max(lengths[: _ENOUGH // 2][-1], 1),
    }


def _bending(mentions: Sequence[list[Mention]], texts: Sequence[list[str]]) -> list[str]:
    """Common values beside which some word is clearly more or less usual than beside the rest."""
    beside: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for each, words in zip(mentions, texts, strict=True):
        for mention in each:
            around = neighbours(mention, words)
            beside[mention.value].update(word.replace("an _", "a _") for word in around)
    everywhere: Counter[str] = Counter()
    for words_beside in beside.values():
        everywhere.update(words_beside)

    def bends(own: Counter[str]) -> bool:
        mine, rest = own.total() / 2, (everywhere.total() - own.total()) / 2
        if min(mine, rest) < _ENOUGH or mine < (mine + rest) / 20:
            return False
        noise = 2 * math.sqrt(1 / mine + 1 / rest)  # four standard errors, at the most
        gaps = (abs(own[word] / mine - (n - own[word]) / rest) for word, n in everywhere.items())
        return max(gaps) > max(0.25, noise)

    return sorted(value for value, own in beside.items() if bends(own))
