"""Find the training texts that are silent about a fact of their row.

A listener that is taught every row's facts learns to guess those that a text leaves out, and on a
few hundred pairs to memorise them. So a fact counts as its text's only if the text has a cue for
it: a phrase that goes with that slot far beyond chance, and with no other slot more.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import PLACED, Schema, is_placeholder
from raygen.text.words import key

Gram = tuple[str, ...]

_LONGEST = 3
_SIGNIFICANT = 14.0  # a G statistic that chance gives one phrase in five thousand
# A cue makes its class this many times as likely, or takes it this far on the way to certainty.
_LIKELIER, _SURER = 2.0, 0.6
_ENOUGH = 15  # rows with a value, to call it unsaid
_HARDLY_EVER = 0.1


@dataclass(frozen=True)
class Attested:
    facts: list[Facts]  # each pair's, with those that its text is silent about made absent
    unsaid: list[tuple[str, str]]  # attributes and values that texts hardly ever put in words


class Cues:
    def __init__(self, table: Schema, pairs: Sequence[tuple[Facts, list[str]]]) -> None:
        self._table = table
        texts = [_grams(words) for _, words in pairs]
        counts = Counter(gram for text in texts for gram in text)
        grams = [gram for gram, count in counts.items() if count > 1]
        numbers = {gram: number for number, gram in enumerate(grams)}
        found = [[numbers[gram] for gram in text if gram in numbers] for text in texts]
        occurrences = np.array([number for each in found for number in each], dtype=np.int64)
        owners = np.repeat(np.arange(len(found)), [len(each) for each in found])
        labels = np.array([table.audible(facts) for facts, _ in pairs])  # [pairs, slots]

        # For each phrase, the slot that it goes with best, and whether it is a cue for it.
        strengths = np.zeros((len(table.slots), len(grams)))
        precise = np.zeros_like(strengths, dtype=np.bool_)
        totals = np.bincount(occurrences, minlength=len(grams))
        for slot, column in enumerate(labels.T):
            groups = [column == value for value in np.unique(column[column != ABSENT])]
            for members in (*groups, column > PLACED):
                hits = np.bincount(occurrences[members[owners]], minlength=len(grams))
                strength, base = _association(hits, totals, members), members.mean()
                telling = hits / totals > min(_LIKELIER * base, base + _SURER * (1 - base))
                strengths[slot] = np.maximum(strengths[slot], strength)
                precise[slot] |= (strength > _SIGNIFICANT) & telling
        best = strengths.argmax(axis=0)
        cues = {grams[at]: int(best[at]) for at in np.flatnonzero(precise[best, range(len(grams))])}
        # A phrase that reaches into another fact's words shows only what was not said between.
        self._slots = {
            gram: slot
            for gram, slot in cues.items()
            if all(cues.get((word,), slot) == slot for word in gram)
        }
        self._judged = {s for s in self._slots.values() if table.slots[s].attribute != ACT}
        self._judged |= {
            s for s, slot in enumerate(table.slots) if table.placeholders[slot.attribute]
        }

    def is_cue(self, word: str) -> bool:
        return (word,) in self._slots

    def cued(self, words: Sequence[str]) -> set[int]:
        """The slots that these words have a cue for."""
        return {self._slots[gram] for gram in _grams(words) if gram in self._slots}

    def attest(
        self, pairs: Sequence[tuple[Facts, list[str]]], settled: Collection[str] = ()
    ) -> Attested:
        """The pairs' facts are known to be right for the `settled` attributes."""
        judged = [slot for slot in self._judged if self._table.slots[slot].attribute not in settled]
        table = self._table
        attested, rows, silent = [], Counter[tuple[int, int]](), Counter[tuple[int, int]]()
        for facts, words in pairs:
            cued = self.cued(words)
            kept = list(facts)
            for slot in judged:
                if PLACED < facts[slot] < table.audible_classes[slot]:
                    rows[slot, facts[slot]] += 1
                    if slot not in cued:
                        silent[slot, facts[slot]] += 1
                        kept[slot] = ABSENT
            attested.append(tuple(kept))
        unsaid = [
            (table.slots[slot].attribute, table.slots[slot].value(value))
            for (slot, value), count in sorted(rows.items())
            if count >= _ENOUGH and count - silent[slot, value] <= _HARDLY_EVER * count
        ]
        return Attested(attested, unsaid)


def _grams(words: Sequence[str]) -> set[Gram]:
    """Phrases of up to three words, none with a placeholder in it."""
    keys = [key(word) for word in words]
    is_word = [not is_placeholder(word) for word in words]
    return {
        tuple(keys[start : start + length])
        for length in range(1, _LONGEST + 1)
        for start in range(len(keys) - length + 1)
        if all(is_word[start : start + length])
    }


def _association(
    hits: NDArray[np.int64], totals: NDArray[np.int64], members: NDArray[np.bool_]
) -> NDArray[np.float64]:
    """Each phrase's G statistic with a class of rows; zero if it avoids them."""
    rows, size = len(members), members.sum()
    observed = np.stack([hits, totals - hits, size - hits, rows - size - totals + hits])
    expected = (
        np.stack([a * b for a in (totals, rows - totals) for b in (size, rows - size)]) / rows
    )
    statistic = 2 * (observed * np.log(np.maximum(observed, 1e-9) / np.maximum(expected, 1e-9)))
    return np.asarray(statistic.sum(axis=0) * (hits > expected[0]))
