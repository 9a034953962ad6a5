"""Mend the sentences of training texts, whose copied values are placeholders already."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

from raygen.errors import Refused
from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.table.schema import PLACED, Schema, placeholder_word
from raygen.text.clauses import STOPS, boundaries
from raygen.text.words import is_numeral, key

log = logging.getLogger(__name__)

Worded = tuple[Facts, list[str]]


def with_stops(pairs: Sequence[Worded]) -> list[Worded]:
    """Put back the full stop between a word that often ends a sentence and one that begins them."""
    counts = Counter(word for _, words in pairs for word in words[1:])
    beside = [pair for _, words in pairs for pair in pairwise(words)]
    ends = Counter(word for word, after in beside if after == ".")
    begins = Counter(word for before, word in beside if before in STOPS and word[1:2].isupper())

    def runs_on(word: str, after: str) -> bool:
        begun = begins[after] > 0.8 * counts[after]
        return begun and ends[word] > 0.1 * counts[word] and word[-1].isalpha()

    def mended(words: list[str]) -> Iterator[str]:
        for word, after in pairwise([*words, "."]):
            yield from (word, ".") if runs_on(word, after) else (word,)

    return [(facts, list(mended(words))) for facts, words in pairs]


def without_stray_numbers(
    table: Schema, pairs: Sequence[Worded], is_cue: Callable[[str], bool]
) -> list[Worded]:
    """Cut the sentences with a number that no column accounts for: a speaker would make such up.

    A number may stay if it is the cue for a fact, or the usual one in its place, as in "out of 5".
    """
    uses = Counter(use for _, words in pairs for use in _numerals(words).values())
    places = Counter(before for before, _ in uses.elements())

    def is_stray(before: str, numeral: str) -> bool:
        return not is_cue(numeral) and uses[before, numeral] < max(0.8 * places[before], 3)

    kept, cut = [], []
    for facts, words in pairs:
        strays = {at for at, use in _numerals(words).items() if is_stray(*use)}
        sentences = [range(*span) for span in pairwise([0, *boundaries(words), len(words)])]
        cut += [words[s.start : s.stop] for s in sentences if strays.intersection(s)][:1]
        if strays.isdisjoint(sentences[0]):
            rest = [words[at] for s in sentences if strays.isdisjoint(s) for at in s]
            kept.append((_still_placed(table, facts, rest) if strays else facts, rest))
    if cut:
        example = "".join(" …" if word[0] == "<" else word for word in cut[0]).strip()
        cause = (
            f"{len(cut)} of {len(pairs)} training texts have a number that no column has as it is "
            f"written there, as in {example!r}"
        )
        if len(kept) < len(pairs) / 4:
            raise Refused(f"{cause}. A model would make such numbers up: add a column for them")
        log.warning("%s. Those sentences are left out; to have them, add such a column", cause)
    return kept


def _numerals(words: Sequence[str]) -> dict[int, tuple[str, str]]:
    """Each numeral with the word before it, by its place."""
    return {
        at: (key(words[at - 1]) if at else "", key(word))
        for at, word in enumerate(words)
        if is_numeral(word)
    }


def _still_placed(table: Schema, facts: Facts, words: Sequence[str]) -> Facts:
    gone = {s for p, s in enumerate(table.placed_slots) if placeholder_word(p) not in words}
    heard = enumerate(zip(facts, table.audible(facts), strict=True))
    return tuple(ABSENT if slot in gone and said == PLACED else own for slot, (own, said) in heard)
