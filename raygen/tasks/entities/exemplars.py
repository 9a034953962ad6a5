"""Training pairs that a model keeps, so that a similar list can borrow their wording.

A saved pair has only ids, so a name or a word that is too rare to have one is not in it.
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from raygen.decoding.interfaces import Tokens
from raygen.models.list_decoder import Entities

Saved = tuple[str, str]  # the list and the text, each as ids between spaces

_NEAREST = 4
_KNOWN_ID = re.compile(r":[1-9]\d*:")  # in a name: that of the mention, or of one of its words


class Exemplar(NamedTuple):
    similarity: float  # of its list to the one that is being written, from 0 to 1
    tokens: Tokens
    places: list[int | None]  # for each of its entities, the place of its counterpart in that list


def as_saved(entities: Entities, tokens: Tokens) -> Saved:
    return " ".join(_names(entities)), " ".join(map(str, tokens))


class ExemplarIndex:
    """Compares lists by the IDF-weighted cosine of their entities and pairs of neighbours."""

    def __init__(self, saved: Sequence[Saved]) -> None:
        self._saved = saved
        features, having = [_features(names.split()) for names, _ in saved], defaultdict(list)
        for at, own in enumerate(features):
            for feature in own:
                having[feature].append(at)
        self._having = {feature: np.array(places) for feature, places in having.items()}
        self._norms = np.array(list(map(self._norm, features)))

    def nearest(self, entities: Entities) -> list[Exemplar]:
        """The most similar first. All have a known name in common with the list."""
        names, products = _names(entities), np.zeros(len(self._saved))
        features = _features(names)
        for feature in features:
            # Two unknown names look alike, but are seldom the same.
            if feature in self._having and _KNOWN_ID.search(feature):
                products[self._having[feature]] += self._weight(feature) ** 2
        cosines, best = products / (self._norms * self._norm(features)), list[Exemplar]()
        while len(best) < _NEAREST and cosines.any():
            at = int(cosines.argmax())
            best.append(self._aligned(at, float(cosines[at]), names))
            cosines[at] = 0
        return best

    def _weight(self, feature: str) -> float:
        return math.log((len(self._saved) + 2) / (len(self._having.get(feature, ())) + 1))

    def _norm(self, features: Sequence[str]) -> float:
        return math.hypot(*map(self._weight, features))

    def _aligned(self, at: int, similarity: float, names: Sequence[str]) -> Exemplar:
        """An entity's counterpart is the same one, or one of its type that stands in its place."""
        own, tokens = (each.split() for each in self._saved[at])
        counterparts = {
            source: target
            for edit in Levenshtein.opcodes(own, names)
            for source, target in zip(
                range(edit.src_start, edit.src_end),
                range(edit.dest_start, edit.dest_end),
                strict=False,
            )
            if _type(own[source]) == _type(names[target])
        }
        places = [counterparts.get(place) for place in range(len(own))]
        return Exemplar(similarity, tuple(map(int, tokens)), places)


def _names(entities: Entities) -> list[str]:
    return [f"{e.type}:{e.mention}:{e.first_word}:{e.last_word}:{e.size}" for e in entities]


def _type(name: str) -> str:
    return name.partition(":")[0]


def _features(names: Sequence[str]) -> list[str]:
    """In a fixed order, so that sums, and thus ties, are the same in every process."""
    return list(dict.fromkeys([*names, *map(" ".join, pairwise(["", *names, ""]))]))
