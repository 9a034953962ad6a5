"""Work out from the training pairs which columns the texts express, and how."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from raygen.config import Data
from raygen.tasks.records.table.mentions import Items, Lexicon, Mention, outermost
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import Attribute, Values
from raygen.text.words import canonical, is_number, is_yes_or_no, key, mostly, split

RowWords = tuple[Values, list[str]]  # a row and the words of its text

# The share of a column's values that texts must repeat for it to be copied.
MOSTLY_REPEATED = 0.7  # whatever else the texts do
_OFTEN_REPEATED = 0.35  # for numbers, since a new number fits wherever another one did
_SOMETIMES_REPEATED = 0.15  # if the texts have no other words for it

_SEPARATORS = (";", "|", ",")
_MIN_LIST_SHARE = 0.05  # of the cells; a separator that is rarer than this is punctuation
_MIN_KEYWORD_LENGTH = 4  # a shorter word of a header, such as "is" or "has", states nothing
_MAX_PARAPHRASED_VALUES = 100  # each value is one class of the listener
_MAX_NGRAMS = 3000  # the commonest, which bounds the matrix of texts by n-grams
_SIGNIFICANT = 16.0  # a G statistic that chance seldom gives any one of that many n-grams


@dataclass(frozen=True)
class Decision:
    name: str
    attribute: Attribute | None  # None if the column is ignored
    reason: str
    repeated: float  # the share of its values that texts repeat
    wanted: bool = True  # if not, it is learned only so that the speaker can leave it out
    only_to_introduce: bool = False  # it is stated only if a plain sentence opens the text


def decide(names: Sequence[str], pairs: Sequence[RowWords], data: Data) -> list[Decision]:
    """`pairs` must hold each input once, or its texts would count as independent evidence."""
    drafts = {n: Attribute(name=n, copied=False, separator=_separator(n, pairs)) for n in names}
    rows = [{name: drafts[name].items(v) for name, v in values.items()} for values, _ in pairs]
    texts = [words for _, words in pairs]
    matches = (list(Lexicon(row).matches(words)) for row, words in zip(rows, texts, strict=True))
    found = [outermost(each, within=each) for each in matches]
    repeated = {name: _repeat_rate(name, rows, texts, found) for name in names}
    copies = [[m for m in each if repeated[m.attribute] >= _SOMETIMES_REPEATED] for each in found]
    associations = _Associations(names, rows, texts, copies)

    def judge(name: str) -> tuple[bool | None, str]:
        """Whether the column is copied, or None if no text expresses it; and why."""
        cells = [row.get(name) for row in rows]
        share = f"texts repeat {repeated[name]:.0%} of its values"
        if name in data.copied or name in data.paraphrased:
            return name in data.copied, "as the job says"
        if name == ACT:
            return False, "the dialogue act"
        if not any(cells):
            return None, "it is always empty"
        for earlier in names[: names.index(name)]:
            if (
                cells == [row.get(earlier) for row in rows]
                and repeated[name] >= _SOMETIMES_REPEATED
            ):
                return None, f"it is the same as {earlier}"
        numbers = all(is_number(item) for cell in cells for item in cell or ())
        if repeated[name] >= (_OFTEN_REPEATED if numbers else MOSTLY_REPEATED):
            return True, share
        if word := associations.own_word(name):
            return False, f"words such as {word!r} go with its values"
        if repeated[name] >= _SOMETIMES_REPEATED:
            return True, f"{share}, and have no other words for them"
        if len(set(cells)) == 1 and (keyword := _keyword(name, texts)):
            drafts[name].keyword = keyword
            return False, f"it never varies, and texts say {keyword!r}"
        listed = name in (data.attributes or ())
        return (False, "the job lists it") if listed else (None, "no text expresses it")

    decisions = []
    for name, attribute in drafts.items():
        copied, reason = judge(name)
        attribute.copied = bool(copied)
        decisions.append(
            Decision(name, None if copied is None else attribute, reason, repeated[name])
        )
    return decisions


def g_statistic(hits: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.float64]:
    """The G test of each word's dependence on the class of a text, [words].

    `hits` counts the texts with each word, [classes, words], and `sizes` all texts, [classes].
    """
    observed = np.stack([hits, sizes[:, None] - hits]).astype(np.float64)  # [2, classes, words]
    expected = observed.sum(axis=1, keepdims=True) * sizes[:, None] / sizes.sum()
    ratio = np.divide(observed, expected, out=np.ones_like(observed), where=observed > 0)
    return np.asarray(2 * (observed * np.log(ratio)).sum(axis=(0, 1)))


def _separator(name: str, pairs: Sequence[RowWords]) -> str | None:
    """Cells are lists if texts do not repeat them whole, and their items recur or are repeated."""
    cells = [(values[name], words) for values, words in pairs if name in values]
    if any(isinstance(cell, tuple) for cell, _ in cells):
        return ","
    for separator in _SEPARATORS:
        several = [(str(cell), words) for cell, words in cells if separator in cell]
        if len(several) <= _MIN_LIST_SHARE * len(cells) or _are_repeated(several):
            continue
        items = [(i.strip(), words) for cell, words in several for i in cell.split(separator)]
        recurring = len({item for item, _ in items}) <= len({cell for cell, _ in several})
        if recurring or _are_repeated(items):
            return separator
    return None


def _are_repeated(pairs: Sequence[tuple[str, list[str]]]) -> bool:
    return mostly(any(Lexicon({"": [value]}).matches(words)) for value, words in pairs)


def _repeat_rate(
    name: str, rows: Sequence[Items], texts: Sequence[list[str]], found: Sequence[list[Mention]]
) -> float:
    """The share of the column's values that their text repeats, corrected for chance."""
    cells = [(at, item) for at, row in enumerate(rows) for item in row.get(name, ()) if item]
    if all(is_yes_or_no(item) for _, item in cells):
        return 0.0
    hits = fmean(any(m[2:] == (name, item) for m in found[at]) for at, item in cells)
    # The chance rate is how often a text has the value of a row half the table away.
    others = [item for _, item in cells[len(cells) // 2 :] + cells[: len(cells) // 2]]
    decoys = [
        bool(outermost(list(Lexicon({name: [other]}).matches(texts[at])), within=found[at]))
        for (at, _), other in zip(cells, others, strict=True)
        if other not in rows[at][name]
    ]
    chance = fmean(decoys or [0])
    return (hits - chance) / (1 - chance) if hits > chance else 0.0


def _keyword(name: str, texts: Sequence[list[str]]) -> str | None:
    """A word of the column's header that the texts use, such as "organic" for `is_organic`."""
    for word in sorted(map(key, split(name)), key=len, reverse=True):
        share = fmean(word in map(key, words) for words in texts)
        if len(word) >= _MIN_KEYWORD_LENGTH and share >= _SOMETIMES_REPEATED:
            return word
    return None


class _Associations:
    """Which unigrams and bigrams go with which columns, once the copied values are taken out."""

    def __init__(
        self,
        names: Sequence[str],
        rows: Sequence[Items],
        texts: Sequence[list[str]],
        copies: Sequence[list[Mention]],
    ) -> None:
        ngrams = list(map(_ngrams, texts, copies))
        counts = Counter(ngram for each in ngrams for ngram in each)
        self._ngrams = sorted(counts, key=lambda ngram: (-counts[ngram], ngram))[:_MAX_NGRAMS]
        self._has = np.array([[n in each for n in self._ngrams] for each in ngrams], np.float32)
        self._copied = [{mention.attribute for mention in each} for each in copies]
        labellings = {name: _labellings([row.get(name, ()) for row in rows]) for name in names}
        self._labellings = {name: each for name, each in labellings.items() if each}

    def own_word(self, name: str) -> str | None:
        """The best n-gram that this column explains better than any other column does."""
        rows = np.array([name not in each for each in self._copied])
        if name not in self._labellings or not rows.any():
            return None
        strength = self._strength(name, rows, np.arange(len(self._ngrams)))
        best = np.argsort(-strength, kind="stable")[: np.sum(strength > _SIGNIFICANT)]
        rivals = list(self._labellings)
        # Rounded, so that two equivalent columns tie, and the first of them wins.
        owners = np.round([self._strength(each, rows, best) for each in rivals], 3).argmax(axis=0)
        return next((self._ngrams[at] for at in best[owners == rivals.index(name)]), None)

    def _strength(self, name: str, rows: NDArray[Any], ngrams: NDArray[Any]) -> NDArray[Any]:
        """For each n-gram, the best labelling's G statistic less a BIC penalty for its classes."""
        has, scores = self._has[np.ix_(rows, ngrams)], []
        for labels in self._labellings[name]:
            members = np.unique(labels[rows])[:, None] == labels[rows]  # [classes, texts]
            penalty = (len(members) - 1) * math.log(len(has)) / 2
            scores.append(g_statistic(members @ has, members.sum(axis=1)) - penalty)
        return np.asarray(np.max(scores, axis=0))


def _ngrams(words: Sequence[str], mentions: Sequence[Mention]) -> set[str]:
    hidden = {at for mention in mentions for at in range(mention.start, mention.end)}
    keys = ["" if at in hidden else key(word) for at, word in enumerate(words)]
    return {*filter(None, keys), *(f"{a} {b}" for a, b in pairwise(keys) if a and b)}


def _labellings(cells: Sequence[Sequence[str]]) -> list[NDArray[Any]]:
    """Ways to label the rows: by value, or for a list, by each item."""
    cells = [[canonical(item) for item in cell] for cell in cells]
    counts = Counter(item for cell in cells for item in cell)
    if len(counts) > _MAX_PARAPHRASED_VALUES:
        return []
    if any(len(cell) > 1 for cell in cells):
        return [np.array([item in cell for cell in cells]) for item in counts]
    numbers = {item: number for number, item in enumerate(counts, start=1)}
    return [np.array([numbers[cell[0]] if cell else 0 for cell in cells])]
