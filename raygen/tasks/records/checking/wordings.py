"""The trusted wordings that a model keeps, so that its texts are checked with no entailment call.

A grounded speaker has seen only wording that its rows support, but it can join words in new ways,
and a pretrained one knows other words. The listener judges whether a wording states the right
value, as "cheap" does for one price and not for another.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from itertools import pairwise
from typing import Self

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
            for clause in all_clauses(words, language(code)):
                for before, word in _bigrams(words, clause, code):
                    followers[before].add(word)
        listed = {word: " ".join(sorted(after)) for word, after in sorted(followers.items())}
        return cls(language=code, followers=listed, licences=licences)

    def clauses(self, words: Sequence[str]) -> list[range]:
        return all_clauses(words, language(self.language))

    def unsupported(self, words: Sequence[str], stated: Set[str]) -> list[range]:
        """The clauses with an unseen bigram, or a word that no `stated` attribute supports."""
        needs = [self.licences.get(key(word)) for word in words]
        unfounded = {at for at, names in enumerate(needs) if names and stated.isdisjoint(names)}
        return [
            _core(words, clause, self.language)
            for clause in self.clauses(words)
            if unfounded.intersection(clause)
            or not self._bigrams.issuperset(_bigrams(words, clause, self.language))
        ]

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


def _core(words: Sequence[str], clause: range, code: str) -> range:
    inner = core(words[clause.start : clause.stop], language(code))
    return clause[inner.start : inner.stop]


def _bigrams(words: Sequence[str], clause: range, code: str) -> list[tuple[str, str]]:
    keys = [key(words[at]) for at in _core(words, clause, code)]
    return list(pairwise(keys)) or [("", word) for word in keys]
