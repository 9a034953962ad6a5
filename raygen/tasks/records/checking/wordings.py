"""The trusted wordings that a model keeps, so that its texts are checked with no entailment call.

A grounded speaker has seen only wording that its rows support, but it can join words in new ways,
and a pretrained one knows other words. The listener judges whether a wording states the right
value, as "cheap" does for one price and not for another.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple, Self

from pydantic import BaseModel

from raygen.models.shape import Facts
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import PLACED, Schema, is_placeholder
from raygen.text.clauses import all_clauses, core
from raygen.text.language import Language, language
from raygen.text.words import key

_MIN_USES = 5  # of a keyword; fewer could go with one fact by chance
_MIN_PRECISION = 0.95  # of its texts that have the fact. It allows for a few mislabelled pairs
_MAX_FACT_SHARE = 0.8  # of the pairs. Every word would seem to go with a commoner fact


class Clause(NamedTuple):
    core: range  # of the text's words, without the punctuation and connectives around them
    keys: frozenset[str]  # of all its words
    bigrams: frozenset[tuple[str, str]]  # of its core


class Wordings(BaseModel):
    """Words are as `align` gives them: a copied value is a placeholder."""

    language: str
    followers: dict[str, str]  # the words that follow each word in a supported clause
    licences: dict[str, list[str]]  # for each word, attributes of which the row must have one

    @classmethod
    def learn(
        cls, code: str, texts: Iterable[Sequence[str]], licences: dict[str, list[str]]
    ) -> Self:
        followers: defaultdict[str, set[str]] = defaultdict(set)
        for words in texts:
            for clause in _read_clauses(words, code):
                for before, word in clause.bigrams:
                    followers[before].add(word)
        listed = {word: " ".join(sorted(after)) for word, after in sorted(followers.items())}
        return cls(language=code, followers=listed, licences=licences)

    def clauses(self, words: Sequence[str]) -> list[range]:
        return all_clauses(words, language(self.language))

    def read(self, words: Sequence[str]) -> list[Clause]:
        return _read_clauses(words, self.language)

    def unsupported(self, clauses: Iterable[Clause], stated: Set[str]) -> list[range]:
        """The clauses with an unseen bigram, or a word that no `stated` attribute supports."""
        licences = self.licences
        return [
            clause.core
            for clause in clauses
            if not clause.bigrams <= self._bigrams
            or any(stated.isdisjoint(licences[word]) for word in clause.keys & self._licensed)
        ]

    @cached_property
    def _licensed(self) -> set[str]:
        return {word for word, names in self.licences.items() if names}

    @cached_property
    def _bigrams(self) -> set[tuple[str, str]]:
        return {(word, each) for word, after in self.followers.items() for each in after.split()}


def find_keywords(
    table: Schema, pairs: Sequence[tuple[Facts, Sequence[str]]], grammar: Language
) -> dict[str, str]:
    """Words that state a paraphrased attribute, as "cheap" does a price, with that attribute.

    Such a word is almost only in texts whose rows have that attribute, or one value of it.
    """
    uses, classes = Counter[str](), Counter[tuple[int, int]]()
    together: defaultdict[str, Counter[tuple[int, int]]] = defaultdict(Counter)
    slots = [
        at
        for at, slot in enumerate(table.slots)
        if slot.attribute != ACT and not table.attributes[slot.attribute].copied
    ]
    for facts, words in pairs:
        # PLACED, which a paraphrased slot never is, stands here for any of its values.
        held = [(at, each) for at in slots if facts[at] for each in (facts[at], PLACED)]
        classes.update(held)
        for word in {key(word) for word in words if not is_placeholder(word)}:
            uses[word] += 1
            together[word].update(held)
    keywords = {}
    for word, count in sorted(uses.items()):
        if count < _MIN_USES or not word.isalpha() or word in grammar.function_words:
            continue
        telling = [
            fact
            for fact, hits in together[word].items()
            if hits >= _MIN_PRECISION * count and classes[fact] < _MAX_FACT_SHARE * len(pairs)
        ]
        if telling:
            # Of two attributes that go together, the word belongs to the one that it covers more.
            slot, _ = max(telling, key=lambda fact: together[word][fact] / classes[fact])
            keywords[word] = table.slots[slot].attribute
    return keywords


def _read_clauses(words: Sequence[str], code: str) -> list[Clause]:
    words, found = tuple(words), []
    for span in all_clauses(words, language(code)):
        inner, keys, bigrams = _read_clause(words[span.start : span.stop], code)
        found.append(Clause(span[inner], keys, bigrams))
    return found


@lru_cache(maxsize=1 << 14)  # with placeholders for their values, texts share most of their clauses
def _read_clause(
    words: tuple[str, ...], code: str
) -> tuple[slice, frozenset[str], frozenset[tuple[str, str]]]:
    inner, keys = core(words, language(code)), list(map(key, words))
    said = keys[inner.start : inner.stop]
    bigrams = list(pairwise(said)) or [("", word) for word in said]
    return slice(inner.start, inner.stop), frozenset(keys), frozenset(bigrams)
