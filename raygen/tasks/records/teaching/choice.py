"""Choose the rows for the teacher to write, and the texts to keep of those that pass the check."""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from raygen.checkers.statements import column_words
from raygen.tasks.records.table.mentions import Lexicon
from raygen.tasks.records.table.notation import Value
from raygen.tasks.records.table.schema import Values
from raygen.tasks.records.teaching.sample import Item, Sample, items_of
from raygen.text.words import is_number, is_yes_or_no, split

_ENOUGH_OF_A_COLUMN = 30  # texts, for a student to learn its wording


def choose(
    sample: Sample,
    candidates: Sequence[dict[str, Value]],
    count: int,
    passed: Sequence[Values] = (),
    failed: Sequence[Values] = (),
) -> list[dict[str, Value]]:
    """Greedy weighted set cover: the rows that are expected to add most to those that `passed`.

    A row shows each of its columns, each value of a category, and its set of columns. Each is worth
    less with every row that has shown it, so that rare values get as many texts as common ones.
    """

    def features(row: Values) -> list[Hashable]:
        return [frozenset(row), *row, *sample.category_items(row)]

    def gain(at: int) -> float:
        columns = frozenset(candidates[at])
        pass_rate = (passes[columns] + 1) / (passes[columns] + failures[columns] + 2)
        return pass_rate * sum(1 / (1 + shown[each]) ** 2 for each in features(candidates[at]))

    passes, failures = (Counter(map(frozenset, rows)) for rows in (passed, failed))
    # A value whose texts failed is asked for again, but a set of columns that the teacher cannot
    # write would use up the requests. So a set counts as shown once it has been tried.
    shown = Counter(feature for row in passed for feature in features(row))
    shown.update(map(frozenset, failed))
    queue = [(-gain(at), at) for at in range(len(candidates))]
    heapq.heapify(queue)
    left, chosen = set(range(len(candidates))), list[dict[str, Value]]()

    def best() -> int:
        # Gains only fall, so a row whose gain is up to date and still the highest is the best.
        while True:
            queued, at = heapq.heappop(queue)
            if at in left and -gain(at) <= queued:
                return at
            if at in left:
                heapq.heappush(queue, (-gain(at), at))

    def neglected() -> list[int]:
        """Rows with a column that lacks its share, since others have so many values to cover."""
        share = min((len(passed) + len(chosen)) // len(sample.facts), _ENOUGH_OF_A_COLUMN)
        names = {name for name in sample.facts if shown[name] < share}
        return [at for at in sorted(left) if not names.isdisjoint(candidates[at])] if names else []

    while left and len(chosen) < count:
        at = max(rows, key=gain) if (rows := neglected()) else best()
        left.remove(at)
        chosen.append(candidates[at])
        shown.update(features(candidates[at]))
    return chosen


def unwritten(sample: Sample, written: Iterable[Values]) -> list[Item]:
    """The values of categories that no written row has."""
    shown = {item for row in written for item in items_of(row)}
    items = dict.fromkeys(item for row in sample.rows for item in sample.category_items(row))
    return [item for item in items if item not in shown]


def mentions_an_empty_column(sample: Sample, row: Values, text: str) -> bool:
    """Whether the text has the header, or a known value, of a fact that its row lacks.

    The check sees one row, and may let "a lamp" pass as a mere word for the thing. The table shows
    that it is one of several kinds, which a student would then say of the others too.
    """

    def signs(name: str) -> list[str]:
        values = sample.categories.get(name, ())
        return [column_words(name), *(v for v in values if not (is_number(v) or is_yes_or_no(v)))]

    lacking = {name: signs(name) for name in sample.facts if name not in row}
    words = split(text)
    given = [*map(column_words, row), *(item for _, item in items_of(row))]
    own = Lexicon({"": given}).matches(words)
    taken = {at for mention in own for at in range(mention.start, mention.end)}
    return any(taken.isdisjoint(range(m.start, m.end)) for m in Lexicon(lacking).matches(words))
