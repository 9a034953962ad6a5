"""Work out from the training pairs which columns the texts express, and how."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from raygen.config import Data
from raygen.tasks.records.table.mentions import Items, Lexicon, Mention, outermost
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import Attribute, Values
from raygen.text.words import canonical, is_number, is_yes_or_no, key, split

Pair = tuple[Values, list[str]]  # a row and the words of its text

_MOSTLY = 0.7  # repeated this often, a column is copied whatever else the texts do
_OFTEN = 0.35  # and this often, if it holds numbers, which fit wherever another number did
_SOMETIMES = 0.15  # and this often, if the texts have no other words for it
_SEPARATORS = (";", "|", ",")
_MAX_PARAPHRASED_VALUES = 100
_FEATURES = 3000
_SIGNIFICANT = 16.0  # a G statistic beyond what its degrees of freedom give by chance


@dataclass(frozen=True)
class Decision:
    name: str
    attribute: Attribute | None  # None if the column is ignored
    reason: str
    repeated: float  # the share of its values that texts repeat
    wanted: bool = True  # or else learned only so that the speaker can leave it out
    only_to_introduce: bool = False  # stated only where a plain sentence opens the text

    @property
    def stated(self) -> bool:
        return self.wanted and self.attribute is not None


def decide(names: Sequence[str], pairs: Sequence[Pair], data: Data) -> list[Decision]:
    """`pairs` holds each input once, or its many texts would pass for independent evidence."""
    drafts = {
        name: Attribute(name=name, copied=False, separator=_separator(name, pairs))
        for name in names
    }
    rows = [{name: drafts[name].items(v) for name, v in values.items()} for values, _ in pairs]
    texts = [words for _, words in pairs]
    found = [_mentions(row, words) for row, words in zip(rows, texts, strict=True)]
    repeated = {name: _repeat_rate(name, rows, texts, found) for name in names}
    evidence = _Evidence(names, rows, texts, found, repeated)

    def judge(name: str) -> tuple[bool | None, str]:
        """Whether the column is copied, or None if no text expresses it; and why."""
        cells = [row.get(name) for row in rows]
        share = f"texts repeat {repeated[name]:.0%} of its values"
        wanted = name in (data.attributes or ())
        if name in data.copied or name in data.paraphrased:
            return name in data.copied, "as the job says"
        if name == ACT:
            return False, "the dialogue act"
        if not any(cells):
            return None, "it is always empty"
        for earlier in names[: names.index(name)]:
            if repeated[name] >= _SOMETIMES and cells == [row.get(earlier) for row in rows]:
                return None, f"it is the same as {earlier}"
        numbers = all(is_number(item) for cell in cells for item in cell or ())
        if repeated[name] >= (_OFTEN if numbers else _MOSTLY):
            return True, share
        if word := evidence.own_word(name):
            return False, f"words such as {word!r} go with its values"
        if repeated[name] >= _SOMETIMES:
            return True, f"{share}, and have no other words for them"
        if len(set(cells)) == 1 and (keyword := _keyword(name, texts)):
            drafts[name].keyword = keyword
            return False, f"it never varies, and texts say {keyword!r}"
        return (False, "the job lists it") if wanted else (None, "no text expresses it")

    decisions = []
    for name, draft in drafts.items():
        copied, reason = judge(name)
        attribute = None if copied is None else draft.model_copy(update={"copied": copied})
        decisions.append(Decision(name, attribute, reason, repeated[name]))
    return decisions


def _separator(name: str, pairs: Sequence[Pair]) -> str | None:
    """Cells are lists if texts do not repeat them whole, and their items recur or are repeated."""
    cells = [(values[name], words) for values, words in pairs if name in values]
    if any(isinstance(cell, tuple) for cell, _ in cells):
        return ","
    for separator in _SEPARATORS:
        several = [(str(cell), words) for cell, words in cells if separator in cell]
        if len(several) < max(2, len(cells) / 20) or fmean(_has(*p) for p in several) >= 0.5:
            continue
        items = [(i.strip(), words) for cell, words in several for i in cell.split(separator)]
        recurring = len({item for item, _ in items}) <= len({cell for cell, _ in several})
        if recurring or fmean(_has(*pair) for pair in items) >= 0.5:
            return separator
    return None


def _has(value: str, words: Sequence[str]) -> bool:
    return any(True for _ in Lexicon({"": [value]}).matches(words))


def _mentions(row: Items, words: Sequence[str]) -> list[Mention]:
    matches = list(Lexicon(row).matches(words))
    return outermost(matches, within=matches)


def _repeat_rate(
    name: str, rows: Sequence[Items], texts: Sequence[list[str]], found: Sequence[list[Mention]]
) -> float:
    """The share of the column's values that their text repeats, beyond chance."""
    cells = [(at, item) for at, row in enumerate(rows) for item in row.get(name, ()) if item]
    if all(is_yes_or_no(item) for _, item in cells):
        return 0.0
    hits = fmean(any(m[2:] == (name, item) for m in found[at]) for at, item in cells)
    others = [item for _, item in cells[len(cells) // 2 :] + cells[: len(cells) // 2]]
    decoys = [
        bool(outermost(list(Lexicon({name: [other]}).matches(texts[at])), within=found[at]))
        for (at, _), other in zip(cells, others, strict=True)
        if other not in rows[at][name]
    ]
    chance = fmean(decoys) if decoys else 0.0
    return max(hits - chance, 0.0) / max(1 - chance, 0.01)


def _keyword(name: str, texts: Sequence[list[str]]) -> str | None:
    """A word of the column's name that the texts use, as they do "organic" for `is_organic`."""
    for word in sorted(map(key, split(name)), key=len, reverse=True):
        if len(word) > 3 and fmean(word in map(key, words) for words in texts) >= _SOMETIMES:
            return word
    return None


class _Evidence:
    """Which words go with which columns' values, once the copied values are taken out."""

    def __init__(
        self,
        names: Sequence[str],
        rows: Sequence[Items],
        texts: Sequence[list[str]],
        found: Sequence[list[Mention]],
        repeated: dict[str, float],
    ) -> None:
        found = [[m for m in each if repeated[m.attribute] >= _SOMETIMES] for each in found]
        grams = [_grams(words, mentions) for words, mentions in zip(texts, found, strict=True)]
        counts = Counter(gram for each in grams for gram in each)
        self._grams = sorted(counts, key=lambda gram: (-counts[gram], gram))[:_FEATURES]
        self._has = np.array([[g in each for g in self._grams] for each in grams], dtype=np.float32)
        self._unplaced = {
            name: np.array([all(m.attribute != name for m in each) for each in found])
            for name in names
        }
        self._labels = {name: _labels([row.get(name, ()) for row in rows]) for name in names}

    def own_word(self, name: str) -> str | None:
        """A word that this column explains, and better than any other column does."""
        rows = self._unplaced[name]
        labels, has = self._labels[name], self._has[rows]
        if not labels or not len(has):
            return None
        strength = _dependence(labels, rows, has)
        if strength.max() <= _SIGNIFICANT:  # then no other column need be tried
            return None
        best = np.argsort(-strength, kind="stable")[:30]
        rivals = np.full(len(best), _SIGNIFICANT)
        after = False  # of two columns that say the same, the first is the one expressed
        for other, theirs in self._labels.items():
            after |= other == name
            if other != name and theirs:
                margin = -1e-3 if after else 1e-3
                rivals = np.maximum(rivals, _dependence(theirs, rows, has[:, best]) + margin)
        owned = best[strength[best] > rivals]
        return self._grams[owned[0]] if len(owned) else None


def _grams(words: Sequence[str], mentions: Sequence[Mention]) -> set[str]:
    hidden = {at for mention in mentions for at in range(mention.start, mention.end)}
    keys = ["" if at in hidden else key(word) for at, word in enumerate(words)]
    return {*filter(None, keys), *(f"{a} {b}" for a, b in pairwise(keys) if a and b)}


def _labels(cells: Sequence[Sequence[str]]) -> list[NDArray[np.int64]]:
    """Ways to class the rows: by value, or for a list by each item. None for an id."""
    cells = [[canonical(item) for item in cell] for cell in cells]
    counts = Counter(item for cell in cells for item in cell)
    recurring = sum(count for count in counts.values() if count >= 3)
    if len(counts) > _MAX_PARAPHRASED_VALUES or recurring < 0.8 * counts.total():
        return []
    if any(len(cell) > 1 for cell in cells):
        return [np.array([int(item in cell) for cell in cells]) for item in counts]
    numbers = {item: number for number, item in enumerate(counts, start=1)}
    return [np.array([numbers[cell[0]] if cell else 0 for cell in cells])]


def _dependence(
    labellings: Sequence[NDArray[np.int64]], rows: NDArray[np.bool_], has: NDArray[np.float32]
) -> NDArray[np.float64]:
    """For each word, the best labelling's G statistic less a charge for its classes (BIC)."""

    def log_likelihood(
        hits: NDArray[np.float64], total: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        parts = np.stack([hits, total - hits])
        return np.asarray((parts * np.log(np.maximum(parts, 1e-9) / total)).sum(axis=(0, 1)))

    scores = []
    for labels in labellings:
        members = (np.unique(labels[rows])[:, None] == labels[rows]).astype(np.float32)
        hits, sizes = (members @ has).astype(np.float64), members.sum(1, np.float64)[:, None]
        pooled = log_likelihood(hits.sum(0, keepdims=True), sizes.sum(0, keepdims=True))
        charge = (len(sizes) - 1) * math.log(len(has)) / 2
        scores.append(2 * (log_likelihood(hits, sizes) - pooled) - charge)
    return np.asarray(np.max(scores, axis=0))
