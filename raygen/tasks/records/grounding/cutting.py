"""Cut a text to its supported clauses, and keep only what is still a sentence."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from raygen.tasks.records.grounding.claims import Clause, Sentence
from raygen.tasks.records.table.schema import is_placeholder
from raygen.text.clauses import STOPS, UNSPACED_STOPS
from raygen.text.language import Language
from raygen.text.words import key

_USUAL_ENDING = 0.5  # the share of its uses in which a pair of words ends a clause


class Cutter:
    def __init__(self, grammar: Language, clauses: Iterable[Clause]) -> None:
        """`clauses` show which words a sentence can end with."""
        self._grammar = grammar
        self._uses, self._endings = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        for clause in clauses:
            bigrams = list(pairwise(map(key, clause.words[: clause.core.stop])))
            self._uses.update(bigrams)
            self._endings.update(bigrams[-1:])

    def cut(self, text: Sequence[Sentence], supports: Callable[[Clause], bool]) -> list[Sentence]:
        """The runs of supported clauses that can stand as sentences."""
        return [run for sentence in text for run in self._runs(sentence, supports)]

    def text(self, kept: Iterable[Sentence], first_clauses: set[Clause]) -> str:
        """A run that began within a sentence is given a subject, and each run a full stop."""
        sentences = []
        for run in kept:
            said = [word for clause in run for word in clause.said]
            if run[0] not in first_clauses:
                said = [self._grammar.pronoun, *said[run[0].core.start :]]
            sentence = "".join(said).strip()
            if run[0] not in first_clauses:
                sentence = sentence[0].upper() + sentence[1:]
            stopped = run[-1].words[-1] in (*STOPS, *UNSPACED_STOPS)
            sentences.append(sentence if stopped else f"{sentence.rstrip(',;:')}.")
        return " ".join(sentences)

    def _runs(self, sentence: Sentence, supports: Callable[[Clause], bool]) -> Iterator[Sentence]:
        start = 0
        for supported, group in groupby(sentence, supports):
            run = list(group)
            after = sentence[start + len(run) :]
            if supported and _says_something(run):
                whole = len(run) == len(sentence)
                if whole or (self._can_begin(run[0], start == 0) and self._can_end(run, after)):
                    yield run
            start += len(run)

    def _can_begin(self, clause: Clause, is_first: bool) -> bool:
        if not is_first:
            return self._begins_with_verb(clause)
        keys = [key(word) for word in clause.words]
        grammar = self._grammar
        return keys[0] not in grammar.subordinators and not grammar.verbs.isdisjoint(keys)

    def _can_end(self, run: Sentence, after: Sentence) -> bool:
        """It cannot in the middle of a phrase, as in "X is a cheap[, cosy pub]"."""
        if not after or self._begins_with_verb(after[0]):
            return True
        *_, before, last = ["", *(word for clause in run for word in clause.words)]
        ending = key(before), key(last)
        return is_placeholder(last) or self._endings[ending] > _USUAL_ENDING * self._uses[ending]

    def _begins_with_verb(self, clause: Clause) -> bool:
        first = clause.words[clause.core.start :][:1]
        return not self._grammar.verbs.isdisjoint(map(key, first))


def _says_something(run: Sentence) -> bool:
    """Values alone, such as a maker's name and a full stop, are not a sentence."""
    words = (word for clause in run for word in clause.words if not is_placeholder(word))
    mentions = any(clause.mentions or clause.conversation for clause in run)
    return mentions and any(word.strip().isalpha() for word in words)
