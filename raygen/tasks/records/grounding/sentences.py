"""Repair the sentences of training texts, whose copied values are placeholders already."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from raygen.errors import Refused
from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.grounding.cues import Cues, FactsWords
from raygen.tasks.records.table.schema import PLACED, Schema, placeholder_word
from raygen.text.clauses import STOPS, sentences
from raygen.text.words import is_numeral, key

log = logging.getLogger(__name__)

MIN_KEPT_SHARE = 0.25  # of the pairs. A step that would leave fewer has misread the table

_USUAL = 0.8  # of a word's uses. It allows for typing mistakes, such as the missing stops
_MIN_ENDING_SHARE = 0.1  # of a word's uses; "the" ends a sentence less often, and only by mistake
_MIN_NUMBER_USES = 3  # after one word. A rarer number belongs to its row, and not to the wording


def with_stops(pairs: Sequence[FactsWords]) -> list[FactsWords]:
    """Put back the full stop between a word that often ends a sentence and one that begins them."""
    counts = Counter(word for _, words in pairs for word in words[1:])
    bigrams = [pair for _, words in pairs for pair in pairwise(words)]
    ends = Counter(word for word, after in bigrams if after == "." and word[-1].isalpha())
    begins = Counter(word for before, word in bigrams if before in STOPS and word[1:2].isupper())

    def repaired(words: list[str]) -> Iterator[str]:
        for word, after in pairwise([*words, "."]):
            is_start = begins[after] > _USUAL * counts[after]
            is_end = ends[word] > _MIN_ENDING_SHARE * counts[word]
            yield from (word, ".") if is_start and is_end else (word,)

    return [(facts, list(repaired(words))) for facts, words in pairs]


def without_stray_numbers(cues: Cues, pairs: Sequence[FactsWords]) -> list[FactsWords]:
    """Cut the sentences with a number that no column has, or the speaker would invent numbers.

    A number stays if it is the cue for a fact, or the usual one in its place, as in "out of 5".
    """
    uses = Counter(use for _, words in pairs for use in _numerals(words).values())
    places = Counter(before for before, _ in uses.elements())

    def is_stray(before: str, numeral: str) -> bool:
        usual = uses[before, numeral] >= max(_USUAL * places[before], _MIN_NUMBER_USES)
        return not (usual or cues.cued([numeral]))

    kept, cut = [], []
    for facts, words in pairs:
        strays = {at for at, use in _numerals(words).items() if is_stray(*use)}
        faulty = [each for each in sentences(words) if strays.intersection(each)]
        cut += [words[each.start : each.stop] for each in faulty[:1]]
        if not faulty:
            kept.append((facts, words))
        elif faulty[0].start:  # without its first sentence, a text has no subject
            rest = [word for at, word in enumerate(words) if all(at not in s for s in faulty)]
            kept.append((_still_placed(cues.table, facts, rest), rest))
    if cut:
        example = "".join(" …" if word[0] == "<" else word for word in cut[0]).strip()
        cause = (
            f"{len(cut)} of {len(pairs)} training texts have a number that no column has as it is "
            f"written there, as in {example!r}"
        )
        if len(kept) < MIN_KEPT_SHARE * len(pairs):
            raise Refused(f"{cause}. A model would make such numbers up: add a column for them")
        log.warning("%s. Those sentences are left out; to keep them, add such a column", cause)
    return kept


def _numerals(words: Sequence[str]) -> dict[int, tuple[str, str]]:
    """Each numeral with the word before it, by its index."""
    bigrams = enumerate(pairwise(["", *words]))
    return {at: (key(before), key(word)) for at, (before, word) in bigrams if is_numeral(word)}


def _still_placed(table: Schema, facts: Facts, words: Sequence[str]) -> Facts:
    gone = {s for p, s in enumerate(table.placed_slots) if placeholder_word(p) not in words}
    classes = table.for_listener(facts)
    return tuple(ABSENT if s in gone and classes[s] == PLACED else c for s, c in enumerate(facts))
