"""Find where a text repeats a copied value: its own row's, or one that belongs to other rows."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

from pydantic import BaseModel, Field

from raygen.text.words import Phrase, key, match_end, phrase, spellings

Items = Mapping[str, Sequence[str]]  # each attribute's values in one row

FEW_VALUES = 25  # an attribute with more values than this holds names, and not categories

_MAX_KNOWN_VALUES = 500  # the commonest of each attribute, which bounds the size of the codec
_MIN_PRECISION = 0.6  # of a value's matches that are its own row's, for it to be unambiguous
_MIN_LOG_ODDS = -2.3  # one in ten. Below it a match is not meant, as the rating in "a low price"
_SHORT_WORD, _SHORT_NUMBER = 2, 3  # characters. Texts have values this short by chance


class MatchStatistics(BaseModel, validate_by_name=True, serialize_by_alias=True):
    """How reliably a match of one attribute's value in a text is a mention of that value."""

    # The aliases are the keys in model folders.
    unambiguous: list[str] = Field([], alias="telltale")  # seldom in another row's text
    ambiguous: list[str] = Field([], alias="generic")  # also everyday words, as "table" may be
    shared: list[str] = []  # values that another attribute has too
    cues: dict[str, float] = {}  # the log-odds that a match is meant, by a neighbouring word


class Mention(NamedTuple):
    start: int
    end: int
    attribute: str
    value: str

    def is_inside(self, other: "Mention") -> bool:
        same = (self.start, self.end) == (other.start, other.end)
        return other.start <= self.start and self.end <= other.end and not same


class Lexicon:
    """Values of attributes, indexed by their first word."""

    def __init__(self, items: Items) -> None:
        self.entries: dict[str, list[tuple[Phrase, str, str]]] = {}
        for attribute, values in items.items():
            for value in values:
                for wanted in filter(None, dict.fromkeys(map(phrase, spellings(value)))):
                    self.entries.setdefault(wanted[0], []).append((wanted, attribute, value))

    def matches(self, words: Sequence[str]) -> Iterator[Mention]:
        """Every match, overlapping or not. A very short value must match in case too."""
        keys = list(map(key, words))
        for start in compress(range(len(keys)), map(self.entries.__contains__, keys)):
            for wanted, attribute, value in self.entries[keys[start]]:
                if len(value) <= _SHORT_WORD and _has_case(value) and words[start].strip() != value:
                    continue
                if end := match_end(keys, start, wanted):
                    yield Mention(start, end, attribute, value)


class Finder:
    def __init__(self, statistics: Mapping[str, MatchStatistics]) -> None:
        self._statistics = statistics
        self._shared = {phrase(value) for each in statistics.values() for value in each.shared}
        self._unambiguous = Lexicon({name: each.unambiguous for name, each in statistics.items()})
        self._ambiguous = Lexicon({name: each.ambiguous for name, each in statistics.items()})

    def find(self, items: Items, words: Sequence[str]) -> tuple[list[Mention], list[Mention]]:
        """The mentions of the row's values, and of other rows'. No two overlap."""
        taken: set[int] = set()
        own = _longest_first(self._meant(Lexicon(items), words), taken)
        return own, _longest_first(self._meant(self._unambiguous, words), taken)

    def known_values_in(self, words: Sequence[str]) -> tuple[set[str], bool]:
        """The attributes whose unambiguous values the text has, and if it has an ambiguous one."""
        names = {mention.attribute for mention in self._meant(self._unambiguous, words)}
        return names, bool(self._meant(self._ambiguous, words))

    def _meant(self, lexicon: Lexicon, words: Sequence[str]) -> list[Mention]:
        """The matches that their neighbouring words make likely, the likeliest first."""
        odds = {}
        for mention in lexicon.matches(words):
            cues = self._statistics[mention.attribute].cues
            score = sum(cues.get(word, 0.0) for word in neighbours(mention, words))
            unsure = _is_short(mention.value) or phrase(mention.value) in self._shared
            if score >= (0 if unsure else _MIN_LOG_ODDS):
                odds[mention] = score
        return sorted(odds, key=odds.__getitem__, reverse=True)


def neighbours(mention: Mention, words: Sequence[str]) -> tuple[str, str]:
    before = key(words[mention.start - 1]) if mention.start else ""
    # A hyphen is skipped, since "low-priced" means the same as "low priced".
    after = next((key(word) for word in words[mention.end :] if word != "-"), "")
    return f"{before} _", f"_ {after}"


def outermost(mentions: Sequence[Mention], within: Sequence[Mention]) -> list[Mention]:
    """The mentions that are not part of a longer one, as "Indian" is of "Raja Indian Cuisine"."""
    return [m for m in mentions if not any(m.is_inside(other) for other in within)]


def learn_statistics(
    attributes: Sequence[str], pairs: Sequence[tuple[Items, Sequence[str]]]
) -> dict[str, MatchStatistics]:
    """A match of a value in a text whose row has another value is counted as a chance match."""
    known = {name: _commonest(items.get(name, ()) for items, _ in pairs) for name in attributes}
    owners = Counter(phrase(value) for values in known.values() for value in values)
    lexicon = Lexicon(known)
    # Both count [by chance, meant].
    by_value: defaultdict[tuple[str, Phrase], list[int]] = defaultdict(lambda: [0, 0])
    by_cue: defaultdict[tuple[str, str], list[int]] = defaultdict(lambda: [0, 0])
    for items, words in pairs:
        own = list(Lexicon(items).matches(words))
        spans = {mention[:3] for mention in own}  # the start, the end and the attribute
        others = [m for m in lexicon.matches(words) if m[:3] not in spans]
        # Where two of the row's attributes have one value, neither can be said to be meant.
        claims = Counter(mention[:2] for mention in own)
        for meant, mentions in enumerate([others, [m for m in own if claims[m[:2]] == 1]]):
            for mention in outermost(mentions, within=own):
                by_value[mention.attribute, phrase(mention.value)][meant] += 1
                for word in neighbours(mention, words):
                    by_cue[mention.attribute, word][meant] += 1

    statistics = {name: MatchStatistics() for name in attributes}
    for name, values in known.items():
        for value in values:
            chance, meant = by_value[name, phrase(value)]
            if owners[phrase(value)] > 1:
                statistics[name].shared.append(value)
            elif _is_short(value):
                continue
            elif meant > _MIN_PRECISION * (chance + meant + 1):
                statistics[name].unambiguous.append(value)
            elif len(values) <= FEW_VALUES:
                statistics[name].ambiguous.append(value)
    for (name, word), (chance, meant) in by_cue.items():
        if chance + meant > 1:
            # Chance matches count double, so a word that is as common with both gets under 0.
            statistics[name].cues[word] = round(math.log((meant + 1) / (2 * chance + 1)), 2)
    return statistics


def _commonest(cells: Iterable[Sequence[str]]) -> list[str]:
    counts = Counter(value for cell in cells for value in cell if value)
    spellings = {phrase(v): v for v, _ in reversed(counts.most_common(_MAX_KNOWN_VALUES))}
    return sorted(spellings.values())


def _is_short(value: str) -> bool:
    """Whether a text could well have the value by chance, as it could "A" or "2"."""
    if not (_has_case(value) or value.isascii()):
        return len(value) == 1  # two Chinese characters are a whole word
    return len(value) <= (_SHORT_NUMBER if value.isdigit() else _SHORT_WORD)


def _has_case(value: str) -> bool:
    return value.isalpha() and value.lower() != value.upper()


def _longest_first(mentions: Iterable[Mention], taken: set[int]) -> list[Mention]:
    kept = []
    for mention in sorted(mentions, key=lambda m: m.start - m.end):
        span = range(mention.start, mention.end)
        if taken.isdisjoint(span):
            taken.update(span)
            kept.append(mention)
    return sorted(kept)
