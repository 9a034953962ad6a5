"""The checker of the speaker's own candidates, which calls no entailment model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from raygen.checkers.verdict import NUMBER, REPETITION, Findings
from raygen.decoding.texts import Candidate, Task, Verdict
from raygen.models.shape import ABSENT, UNKNOWN, Facts
from raygen.tasks.parts import Parts
from raygen.tasks.records.checking.verdict import SlotClassifier, judge
from raygen.tasks.records.checking.wordings import Clause
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.table.mentions import Lexicon
from raygen.tasks.records.table.schema import PLACED
from raygen.text.words import key

Words = Sequence[str]


class Evidence(NamedTuple):
    """What was found in one candidate."""

    predicted: Facts
    surplus: frozenset[str] = frozenset()  # another row's values, stray numbers and repetitions
    unsaid: frozenset[str] = frozenset()  # attributes that the listener may only have guessed
    unsupported: Sequence[range] = ()  # of the candidate's words


def slot_errors(codec: Codec, facts: Facts, evidence: Sequence[Evidence]) -> Findings:
    """The missing, wrong and added slots of a text, given the evidence on its segments."""
    return judge(
        codec.table,
        codec.table.for_listener(facts),
        [each.predicted for each in evidence],
        foreign={name for each in evidence for name in each.surplus},
        unplaced={name for each in evidence for name in each.unsaid},
    )


@dataclass(frozen=True)
class SlotChecker:
    codec: Codec
    parts: Parts

    def check(self, task: Task, candidates: Sequence[Candidate]) -> list[Verdict]:
        """It also gives each candidate the listener's log-probability, whatever the method."""
        codec = self.codec
        expected = [codec.table.for_listener(each.source.input) for each in candidates]
        texts = [codec.tokens(each.words) for each in candidates]
        predictions = SlotClassifier(codec, self.parts["listener"]).predict(expected, texts)
        verdicts = []
        for each, facts, found in zip(candidates, expected, predictions, strict=True):
            each.listener_logprob = found.logprob
            if each.is_fallback:  # it was made from the facts by rule, and so says just those
                verdicts.append(Verdict(details=Evidence(facts)))
            else:
                verdicts.append(self.verdict(each.words, facts, found.facts))
        return verdicts

    def verdict(self, words: Words, facts: Facts, predicted: Facts) -> Verdict:
        codec, table = self.codec, self.codec.table
        stated, repeated = set(table.stated(facts)), self._stated_verbatim(words, facts)
        if repeated:
            # A value's own words state it, though the listener may take them for everyday words.
            predicted = tuple(
                own if said == ABSENT and slot.attribute in repeated else said
                for slot, own, said in zip(table.slots, facts, predicted, strict=True)
            )
        # A value that is used as an everyday word is doubtful: a reader may take it for a fact.
        foreign, is_doubtful = codec.finder.known_values_in(words)
        has_stray_number = UNKNOWN in codec.tokens(words) and codec.has_stray_number(words)
        clauses = codec.wordings.read(words) if codec.wordings else []
        marks = [NUMBER] * has_stray_number + [REPETITION] * self._repeats_a_fact(clauses)
        unsaid = stated.intersection(codec.guessed) - repeated
        evidence = Evidence(
            predicted,
            surplus=frozenset(foreign).union(marks),
            unsaid=frozenset(unsaid and unsaid - {codec.keywords.get(key(word)) for word in words}),
            unsupported=codec.wordings.unsupported(clauses, stated) if codec.wordings else (),
        )
        missing, wrong, added, _ = slot_errors(codec, facts, [evidence])
        claims = ["".join(words[each.start : each.stop]) for each in evidence.unsupported]
        return Verdict([*missing, *wrong, *added, *claims], is_doubtful, evidence)

    def _stated_verbatim(self, words: Words, facts: Facts) -> set[str]:
        """The attributes that the listener may guess, and whose value is in the text as it is."""
        if not self.codec.guessed:
            return set()
        values = {
            slot.attribute: [slot.value(own)]
            for slot, own in zip(self.codec.table.slots, facts, strict=True)
            if own > PLACED and slot.attribute in self.codec.guessed
        }
        return {mention.attribute for mention in Lexicon(values).matches(words)}

    def _repeats_a_fact(self, clauses: Sequence[Clause]) -> bool:
        """Whether two clauses state one. The search keeps a copied value from being said twice."""
        keywords = self._single_keywords
        stated = [{keywords[word] for word in clause.keys & keywords.keys()} for clause in clauses]
        return sum(map(len, stated)) > len(set().union(*stated))

    @cached_property
    def _single_keywords(self) -> dict[str, str]:
        """A list's keywords are left out, since each of its items may have a clause."""
        keywords, attributes = self.codec.keywords.items(), self.codec.table.attributes
        return {word: name for word, name in keywords if attributes[name].separator is None}
