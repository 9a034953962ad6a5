"""Join texts of a few facts each into texts for whole rows.

A student that has seen only short texts names its subject again in every sentence. Joined texts
teach it to go on with a pronoun, and let each checked text serve many combinations of columns.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby, pairwise

from raygen.tasks.records.table.columns import MOSTLY_REPEATED
from raygen.tasks.records.table.mentions import Lexicon, outermost
from raygen.tasks.records.table.notation import Value, cell_text
from raygen.tasks.records.table.schema import Values
from raygen.tasks.records.table.splits import Example
from raygen.tasks.records.teaching.sample import Sample
from raygen.text.clauses import STOPS
from raygen.text.language import Language, detect_language, language
from raygen.text.words import key, split

_MIN_USES = 3  # of each bigram, as training asks of each word
_DRAWS = 8  # for each row, of which the one that states the most columns is kept
_MIN_JOINS = 1500  # for a speaker to see most combinations of empty cells


def joined(sample: Sample, texts: Sequence[Example], rng: random.Random) -> list[Example]:
    """Texts with the columns of the table's rows, and the values of the texts that were joined."""
    if (subject := sample.subject) is None:
        return []
    grammar = language(detect_language(text for _, text in texts))
    openings, sequels = _Texts(sample.facts), _Texts(sample.facts)
    for values, text in typical(texts):
        if subject in values and len(values) > 1 and text.endswith(STOPS):
            facts = {name: value for name, value in values.items() if name != subject}
            openings.add(facts, (values, text))
            if sequel := with_pronoun(text, cell_text(values, subject), grammar):
                sequels.add(facts, (facts, sequel))

    def draw(row: Values) -> list[Example]:
        """Texts for the row's columns, in order. A column that no text fits is left out."""
        remaining = [name for name in sample.facts if name in row and name != subject]
        pieces: list[Example] = []
        while remaining:
            if fitting := (sequels if pieces else openings).fitting(remaining):
                pieces.append(rng.choice(fitting))
                remaining = [name for name in remaining if name not in pieces[-1][0]]
            else:
                remaining.pop(0)
        return pieces

    pairs: list[Example] = []
    for row in rng.choices(sample.rows, k=max(_MIN_JOINS, 2 * len(texts))):
        draws = (draw(row) for _ in range(_DRAWS))
        pieces = max(draws, key=lambda each: sum(len(values) for values, _ in each))
        if len(pieces) > 1:
            together = {name: value for values, _ in pieces for name, value in values.items()}
            pairs.append((together, " ".join(text for _, text in pieces)))
    return pairs


def typical(texts: Sequence[Example]) -> list[Example]:
    """The texts that are worded as others are, and so may be used many times over.

    Training ignores a wording that is rare. Joining would make a teacher's one slip look common.
    """
    found = [_delexicalised(values, text) for values, text in texts]
    uses = Counter(bigram for words, _ in found for bigram in set(pairwise(words)))
    having = Counter(name for values, _ in texts for name in values)
    repeating = Counter(name for _, repeated in found for name in repeated)
    copied = {name for name in having if repeating[name] >= MOSTLY_REPEATED * having[name]}
    return [
        (values, text)
        for (values, text), (words, repeated) in zip(texts, found, strict=True)
        if copied.intersection(values) <= repeated
        and all(uses[bigram] >= _MIN_USES for bigram in pairwise(words))
    ]


def _delexicalised(values: Values, text: str) -> tuple[list[str], set[str]]:
    """The text's words, with a column's name for each value that it repeats; and those columns."""
    words = split(text)
    items = {name: (value,) if isinstance(value, str) else value for name, value in values.items()}
    matches = list(Lexicon(items).matches(words))
    mentions = outermost(matches, within=matches)
    keys = list(map(key, words))
    for start, end, name, _ in mentions:
        keys[start:end] = [f"<{name}>"] * (end - start)
    keys = ["a" if word == "an" else word for word, _ in groupby(keys)]
    return keys, {mention.attribute for mention in mentions}


def with_pronoun(text: str, subject: str, grammar: Language) -> str | None:
    """The text with "It" for its subject, if it begins with that and does not name it again."""
    name = re.escape(subject)
    match = re.fullmatch(rf"(?:the )?{name} ((\w+) .*)", text, re.IGNORECASE | re.DOTALL)
    # The pronoun is singular, so a plural verb such as "are" or "come" would not agree with it.
    if not (match and grammar.pronoun and match[2] in grammar.verbs and match[2].endswith("s")):
        return None
    is_named_again = re.search(rf"(?<!\w){name}(?!\w)", match[1], re.IGNORECASE)
    return None if is_named_again else f"{grammar.pronoun} {match[1]}"


class _Texts:
    """Texts by the columns that they state."""

    def __init__(self, order: Sequence[str]) -> None:
        self._order = order
        self._by_columns: defaultdict[tuple[str, ...], list[Example]] = defaultdict(list)

    def add(self, facts: dict[str, Value], example: Example) -> None:
        self._by_columns[tuple(name for name in self._order if name in facts)].append(example)

    def fitting(self, columns: Sequence[str]) -> list[Example]:
        """Those that state the first few of the columns, and no others."""
        starts = (tuple(columns[:end]) for end in range(1, len(columns) + 1))
        return [example for start in starts for example in self._by_columns.get(start, ())]
