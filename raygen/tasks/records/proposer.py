"""One search for each record, with every candidate heard and judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch

from raygen.config import Decode, Method
from raygen.decoding.batches import in_batches
from raygen.decoding.choice import choice_of
from raygen.decoding.consensus import Consensus, consult
from raygen.decoding.distractor import Contrasting
from raygen.decoding.interfaces import Hypothesis, Listener, Speaker
from raygen.decoding.quotas import Quota, Rationed
from raygen.decoding.rescoring import SecondSpeaker
from raygen.decoding.search import beam_search
from raygen.models.shape import ABSENT, UNKNOWN, Facts
from raygen.tasks.parts import Parts
from raygen.tasks.records.checking.candidate_check import Reading
from raygen.tasks.records.checking.verdict import SlotClassifier
from raygen.tasks.records.codec import FIRST_PLACEHOLDER, Codec
from raygen.tasks.records.table.schema import PLACED
from raygen.tasks.records.voice import PretrainedVoice, Voice


class Brief(NamedTuple):
    """A record as the models see it."""

    facts: Facts
    distractor: Facts | None = None


@dataclass(frozen=True, slots=True)
class Candidate:
    hypothesis: Hypothesis
    reading: Reading
    listener_logprob: float
    rescore: float  # what λ weighs against the speaker's score
    agreement: float | None = None  # with the consensus, in place of the speaker's score

    @property
    def faults(self) -> int:
        return self.reading.verdict.faults + len(self.reading.unsupported)

    @property
    def flaws(self) -> tuple[int, bool, bool]:
        """The graver first."""
        return self.faults, self.reading.is_plain, self.reading.is_loose


@dataclass(frozen=True)
class Proposer:
    codec: Codec
    parts: Parts  # by role: speaker, listener, and perhaps rescorer
    method: Method

    def propose(
        self, briefs: Sequence[Brief], decode: Decode, *, hold_end: bool = False
    ) -> list[list[Candidate]]:
        """With `hold_end`, no text ends before it has all its copied values."""

        def propose(batch: Sequence[Brief]) -> list[list[Candidate]]:
            return self._assess(batch, self._search(batch, decode, hold_end), decode)

        fit = self._voice("speaker").fit(decode.beam_size, self.parts.device)
        return in_batches(propose, briefs, _absent, fit)

    def consult(self, briefs: Sequence[Brief], draws: int) -> list[Consensus]:
        voice = self._voice("speaker")

        def draw(batch: Sequence[Brief]) -> list[Consensus]:
            facts = [brief.facts for brief in batch]
            return consult(voice, facts, draws=draws, max_length=voice.max_length)

        return in_batches(draw, briefs, _absent, voice.fit(draws, self.parts.device))

    def plain(self, brief: Brief) -> Candidate | None:
        """The facts in plain sentences. No model has a say in them, so they have no scores."""
        codec, table = self.codec, self.codec.table
        if codec.plain is None or table.asks(brief.facts):
            return None
        opening, rest = codec.plain.sentences(table, brief.facts)
        words, audible = (*opening, *rest), table.audible(brief.facts)
        reading = Reading(codec, words, audible, audible, has_new_word=False, is_plain=True)
        return Candidate(Hypothesis(codec.tokens(words), 0.0, 0.0, True), reading, 0.0, 0.0)

    def _voice(self, role: str) -> Voice:
        kind = PretrainedVoice if self.parts.is_pretrained(role) else Voice
        return kind(self.parts[role], self.codec)

    def _search(
        self, briefs: Sequence[Brief], decode: Decode, hold_end: bool
    ) -> list[list[Hypothesis]]:
        voice = self._voice("speaker")
        speaker: Speaker[Any] = voice
        inputs: list[Any] = [brief.facts for brief in briefs]
        if any(brief.distractor for brief in briefs):
            speaker = Contrasting(speaker, decode.alpha, decode.belief, decode.plausible)
            inputs = [(facts, distractor or facts) for facts, distractor in briefs]
        quota = partial(self._quota, hold_end=hold_end, once=decode.verify)
        found = beam_search(
            Rationed(speaker),
            [(source, quota(brief.facts)) for source, brief in zip(inputs, briefs, strict=True)],
            beam_size=decode.beam_size,
            max_length=decode.max_new_tokens or voice.max_length,
            length_penalty=decode.length_penalty,
            choose=choice_of([b.facts for b in briefs], decode.seed if decode.samples else None),
        )
        if decode.max_new_tokens is None:
            # A text longer than any in training is a runaway, and only ever a last resort.
            found = [[h for h in each if h.finished] or each for each in found]
        reranks = self.method in ("reconstructor", "ensemble") or decode.verify
        several = reranks or decode.consensus or decode.n_best or decode.samples
        return found if several else [each[:1] for each in found]

    def _quota(self, facts: Facts, *, hold_end: bool, once: bool) -> Quota:
        """Never the unknown word, nor a placeholder that the record has no value for."""
        table, audible = self.codec.table, self.codec.table.audible(facts)
        least, most = [0] * FIRST_PLACEHOLDER, [0] * FIRST_PLACEHOLDER
        for slot in table.placed_slots:
            placed = audible[slot] == PLACED
            least.append(int(placed and hold_end))
            usual = table.attributes[table.slots[slot].attribute].repeats
            most.append(placed * (usual if once else self.codec.max_length))
        return Quota(least, most)

    @torch.inference_mode()
    def _assess(
        self, briefs: Sequence[Brief], found: Sequence[list[Hypothesis]], decode: Decode
    ) -> list[list[Candidate]]:
        table, classifier = self.codec.table, SlotClassifier(self.codec, self.parts["listener"])
        owners = [at for at, hypotheses in enumerate(found) for _ in hypotheses]
        hypotheses = [hypothesis for each in found for hypothesis in each]
        voice = self._voice("speaker")
        said = [voice.words(hypothesis.tokens) for hypothesis in hypotheses]
        texts = list(map(self.codec.tokens, said))
        audible = [table.audible(brief.facts) for brief in briefs]
        expected = [audible[at] for at in owners]
        predictions = classifier.predict(expected, texts)

        rescores = [prediction.logprob for prediction in predictions]
        if self.method == "ensemble":
            second = SecondSpeaker(self._voice("rescorer"), decode.length_penalty)
            facts = [briefs[at].facts for at in owners]
            rescores = second.score(facts, [each.tokens for each in hypotheses]).tolist()
        elif self.method == "reconstructor" and "rescorer" in self.parts:
            own: Listener[Facts] = self.parts["rescorer"]
            rescores = own.score(expected, texts).tolist()

        pools: list[list[Candidate]] = [[] for _ in briefs]
        for at, hypothesis, words, tokens, prediction, rescore in zip(
            owners, hypotheses, said, texts, predictions, rescores, strict=True
        ):
            reading = Reading(self.codec, words, audible[at], prediction.facts, UNKNOWN in tokens)
            pools[at].append(Candidate(hypothesis, reading, prediction.logprob, rescore))
        return list(map(self._well_opened, briefs, pools)) if decode.verify else pools

    def _well_opened(self, brief: Brief, pool: list[Candidate]) -> list[Candidate]:
        """The rule for a plain opening is known, so a slip such as "The Gloves is" can be seen."""
        plain = self.codec.plain
        if plain is None or not plain.opens:
            return pool
        opening = tuple(plain.sentences(self.codec.table, brief.facts)[0])
        return [each for each in pool if each.reading.words[: len(opening)] == opening] or pool


def _absent(brief: Brief) -> int:
    return brief.facts.count(ABSENT)
