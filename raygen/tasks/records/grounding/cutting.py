"""Cut a text to its supported clauses, and keep only what is still a sentence."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby, pairwise

from raygen.tasks.records.grounding.claims import Clause, Sentence, SplitText
from raygen.tasks.records.grounding.trust import Trust
from raygen.tasks.records.table.schema import is_placeholder
from raygen.text.clauses import STOPS, UNSPACED_STOPS
from raygen.text.language import Language
from raygen.text.words import key


class Cutter:
    def __init__(
        self, grammar: Language, trust: Trust, once: Collection[str], texts: Iterable[SplitText]
    ) -> None:
        """`once` has the placeholders not to repeat. `texts` show how a sentence can end."""
        self._grammar, self._trust, self._once = grammar, trust, once
        self._uses, self._endings = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
        for clause in (clause for text in texts for clause in text.clauses):
            bigrams = list(pairwise(map(key, clause.words[: clause.core.stop])))
            self._uses.update(bigrams)
            self._endings.update(bigrams[-1:])

    def cut(self, text: SplitText, stated: Collection[str]) -> list[Sentence]:
        """The runs of clauses that the `stated` attributes support, and that can stand alone."""
        said, kept = set[str](), set[Clause]()
        for clause in text.clauses:
            values = {word for word in clause.words if word in self._once}
            if self._trust.supports(clause, stated) and said.isdisjoint(values):
                said |= values
                kept.add(clause)
        return [run for sentence in text.sentences for run in self._runs(sentence, kept)]

    def sentence(self, run: Sentence) -> str:
        """A run as text, with a pronoun if it lost its subject, and with a full stop."""
        said = [word for clause in run for word in clause.said]
        text = "".join(said).strip()
        if not run[0].opens:
            text = "".join([self._grammar.pronoun, *said[run[0].core.start :]]).strip()
            text = text[0].upper() + text[1:]
        return text if run[-1].words[-1] in (*STOPS, *UNSPACED_STOPS) else f"{text.rstrip(',;:')}."

    def _runs(self, sentence: Sentence, kept: set[Clause]) -> Iterator[Sentence]:
        for is_kept, group in groupby(sentence, kept.__contains__):
            run = list(group)
            after = sentence[sentence.index(run[-1]) + 1 :]
            if not (is_kept and _says_something(run)):
                continue
            if run == sentence or (self._can_begin(run[0]) and self._can_end(run, after)):
                yield run

    def _can_begin(self, clause: Clause) -> bool:
        if not clause.opens:
            return self._begins_with_verb(clause)
        keys, grammar = list(map(key, clause.words)), self._grammar
        return keys[0] not in grammar.subordinators and not grammar.verbs.isdisjoint(keys)

    def _can_end(self, run: Sentence, after: Sentence) -> bool:
        """A run must not end inside a phrase, as "X is a cheap" would before ", cosy pub"."""
        if not after or self._begins_with_verb(after[0]):
            return True
        *_, before, last = ["", *(word for clause in run for word in clause.words)]
        ending = key(before), key(last)  # it will do if most of its uses end a clause
        return is_placeholder(last) or 2 * self._endings[ending] > self._uses[ending]

    def _begins_with_verb(self, clause: Clause) -> bool:
        first = clause.words[clause.core.start :][:1]
        return not self._grammar.verbs.isdisjoint(map(key, first))


def _says_something(run: Sentence) -> bool:
    """Values alone, such as a maker's name and a full stop, are not a sentence."""
    words = (word for clause in run for word in clause.words if not is_placeholder(word))
    mentions = any(clause.mentions or clause.conversation for clause in run)
    return mentions and any(word.strip().isalpha() for word in words)
