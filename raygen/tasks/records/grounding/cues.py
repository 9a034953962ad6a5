"""Find the facts of a row that its training text leaves out.

A listener that is trained on all of a row's facts learns to guess those that the text omits, and on
a few hundred pairs it memorises them. So a fact is paired with a text only if the text has a cue
for it: an n-gram that goes with that slot far beyond chance, and more than with any other slot.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.table.columns import g_statistic
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import PLACED, Attribute, Schema, is_placeholder
from raygen.text.words import key

FactsWords = tuple[Facts, list[str]]  # the facts of a text, and its words with placeholders

_MAX_NGRAM = 3  # longer n-grams are too rare to be significant
_SIGNIFICANT = 14.0  # a G statistic that chance gives one n-gram in five thousand
_MIN_LIFT = 2.0  # a cue makes its class this many times as likely,
_MIN_GAIN = 0.6  # or, as a common class cannot double, takes it this far towards certainty
_MIN_UNSAID_ROWS = 15  # with fewer rows, a value's texts may all omit it by chance
_MAX_UNSAID_SHARE = 0.1  # of those rows; allows for a few texts that have a cue by chance


class Cues:
    def __init__(self, table: Schema, pairs: Sequence[FactsWords]) -> None:
        self.table = table
        texts = [_ngrams(words) for _, words in pairs]
        counts = Counter(ngram for text in texts for ngram in text)
        ngrams = [ngram for ngram, count in counts.items() if count > 1]
        numbers = {ngram: number for number, ngram in enumerate(ngrams)}
        found = [[numbers[ngram] for ngram in text if ngram in numbers] for text in texts]
        occurrences = np.array([number for each in found for number in each], dtype=np.int64)
        owners = np.repeat(np.arange(len(found)), [len(each) for each in found])
        totals = np.bincount(occurrences, minlength=len(ngrams))
        labels = np.array([table.for_listener(facts) for facts, _ in pairs])  # [pairs, slots]

        strengths = np.zeros((len(table.slots), len(ngrams)))
        is_cue = np.zeros_like(strengths, dtype=np.bool_)
        for slot, column in enumerate(labels.T):
            groups = [column == value for value in np.unique(column[column != ABSENT])]
            for members in (*groups, column > PLACED):
                hits = np.bincount(occurrences[members[owners]], minlength=len(ngrams))
                sizes, base = np.array([members.sum(), (~members).sum()]), members.mean()
                precision = hits / totals
                strength = g_statistic(np.stack([hits, totals - hits]), sizes) * (precision > base)
                needed = min(_MIN_LIFT * base, base + _MIN_GAIN * (1 - base))
                strengths[slot] = np.maximum(strengths[slot], strength)
                is_cue[slot] |= (strength > _SIGNIFICANT) & (precision > needed)
        best = strengths.argmax(axis=0).tolist()
        cues = {ngrams[at]: slot for at, slot in enumerate(best) if is_cue[slot, at]}
        # An n-gram with a word that cues another slot only shows which facts tend to be adjacent.
        self._slots: dict[tuple[str, ...], int] = {
            ngram: slot
            for ngram, slot in cues.items()
            if all(cues.get((word,), slot) == slot for word in ngram)
        }
        # The facts of a paraphrased slot that has no cue at all cannot be judged.
        cued = set(self._slots.values())
        self._judged = [
            at
            for at, slot in enumerate(table.slots)
            if table.placeholders[slot.attribute] or (at in cued and slot.attribute != ACT)
        ]

    def cued(self, words: Sequence[str]) -> set[int]:
        """The slots that these words have a cue for."""
        return {self._slots[ngram] for ngram in _ngrams(words) if ngram in self._slots}

    def attested(self, facts: Facts, words: list[str], settled: Collection[str] = ()) -> Facts:
        """The facts without those that the words omit. The `settled` attributes are all kept."""
        table, cued, kept = self.table, self.cued(words), list(facts)
        for slot in self._judged:
            is_worded = PLACED < facts[slot] < table.listener_classes[slot]
            if is_worded and slot not in cued and table.slots[slot].attribute not in settled:
                kept[slot] = ABSENT
        return tuple(kept)

    def unsaid(self, pairs: Sequence[FactsWords]) -> Iterator[tuple[Attribute, str]]:
        """The values that texts hardly ever put in words, other than copied ones."""
        rows = Counter(fact for facts, _ in pairs for fact in enumerate(facts))
        said = Counter(fact for pair in pairs for fact in enumerate(self.attested(*pair)))
        for (at, own), count in sorted(rows.items()):
            is_unsaid = count >= _MIN_UNSAID_ROWS and said[at, own] <= _MAX_UNSAID_SHARE * count
            if own != ABSENT and is_unsaid:
                slot = self.table.slots[at]
                attribute, value = self.table.attributes[slot.attribute], slot.value(own)
                if not attribute.is_copied(value):
                    yield attribute, value


def _ngrams(words: Sequence[str]) -> set[tuple[str, ...]]:
    """The n-grams that have no placeholder in them."""
    keys = [key(word) for word in words]
    is_word = [not is_placeholder(word) for word in words]
    return {
        tuple(keys[start : start + length])
        for length in range(1, _MAX_NGRAM + 1)
        for start in range(len(keys) - length + 1)
        if all(is_word[start : start + length])
    }
