"""One search for each record, with every candidate heard and judged."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import torch

from raygen.config import Decode, Method
from raygen.decoding.batches import in_batches
from raygen.decoding.choice import Sampled, seed_of, top_k
from raygen.decoding.consensus import Consensus, consult
from raygen.decoding.distractor import Contrasting
from raygen.decoding.interfaces import Hypothesis, Speaker
from raygen.decoding.quotas import Quota, Rationed
from raygen.decoding.rescoring import SecondSpeaker
from raygen.decoding.search import beam_search
from raygen.models.shape import ABSENT, Facts
from raygen.tasks.records.codec import FIRST_PLACEHOLDER, Codec
from raygen.tasks.records.schema import PLACED
from raygen.tasks.records.verdict import Ear, Verdict, judge


class Brief(NamedTuple):
    """A record as the models see it."""

    facts: Facts
    distractor: Facts | None = None


@dataclass(frozen=True, slots=True)
class Candidate:
    hypothesis: Hypothesis
    heard: Facts
    foreign: set[str]  # copied attributes of which it spells out some training row's value
    loose: bool  # it uses such a value as an everyday word, which a reader may take for a fact
    verdict: Verdict
    listener_logprob: float
    rescore: float  # what λ weighs against the speaker's score
    agreement: float | None = None  # with the consensus, in place of the speaker's score

    @property
    def faults(self) -> int:
        return self.verdict.faults

    @property
    def flaws(self) -> tuple[int, bool]:
        """The graver first."""
        return self.faults, self.loose


@dataclass(frozen=True)
class Proposer:
    codec: Codec
    parts: Mapping[str, Any]  # by role: speaker, listener, and perhaps rescorer
    method: Method
    device: torch.device

    def propose(
        self, briefs: Sequence[Brief], decode: Decode, *, hold_end: bool = False
    ) -> list[list[Candidate]]:
        """With `hold_end`, no text ends before it has all its copied values."""

        def propose(batch: Sequence[Brief]) -> list[list[Candidate]]:
            return self._assess(batch, self._search(batch, decode, hold_end), decode)

        return in_batches(propose, briefs, _absent, decode.beam_size, self.device)

    def consult(self, briefs: Sequence[Brief], draws: int) -> list[Consensus]:
        def draw(batch: Sequence[Brief]) -> list[Consensus]:
            facts, longest = [brief.facts for brief in batch], self.codec.max_length
            return consult(self.parts["speaker"], facts, draws=draws, max_length=longest)

        return in_batches(draw, briefs, _absent, draws, self.device)

    def _search(
        self, briefs: Sequence[Brief], decode: Decode, hold_end: bool
    ) -> list[list[Hypothesis]]:
        speaker: Speaker[Any] = self.parts["speaker"]
        inputs: list[Any] = [brief.facts for brief in briefs]
        if any(brief.distractor for brief in briefs):
            speaker = Contrasting(speaker, decode.alpha, decode.belief)
            inputs = [(facts, distractor or facts) for facts, distractor in briefs]
        quota = partial(self._quota, hold_end=hold_end, once=decode.verify)
        seeds = [seed_of(decode.seed, brief.facts) for brief in briefs]
        found = beam_search(
            Rationed(speaker),
            [(source, quota(brief.facts)) for source, brief in zip(inputs, briefs, strict=True)],
            beam_size=decode.beam_size,
            max_length=decode.max_new_tokens or self.codec.max_length,
            length_penalty=decode.length_penalty,
            choose=Sampled(seeds) if decode.samples else top_k,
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
        table, ear = self.codec.table, Ear(self.codec, self.parts["listener"])
        owners = [at for at, hypotheses in enumerate(found) for _ in hypotheses]
        hypotheses = [hypothesis for each in found for hypothesis in each]
        texts = [hypothesis.tokens for hypothesis in hypotheses]
        audible = [table.audible(brief.facts) for brief in briefs]
        expected = [audible[at] for at in owners]
        hearings = ear.hear(expected, texts)

        rescores = [hearing.logprob for hearing in hearings]
        if self.method == "ensemble":
            second = SecondSpeaker(self.parts["rescorer"], decode.length_penalty)
            rescores = second.score([briefs[at].facts for at in owners], texts).tolist()
        elif self.method == "reconstructor" and "rescorer" in self.parts:
            rescores = self.parts["rescorer"].score(expected, texts).tolist()

        pools: list[list[Candidate]] = [[] for _ in briefs]
        for at, hypothesis, hearing, rescore in zip(
            owners, hypotheses, hearings, rescores, strict=True
        ):
            words = [self.codec.vocabulary[token] for token in hypothesis.tokens]
            foreign, loose = self.codec.finder.spelled_out(words)
            verdict = judge(table, audible[at], [hearing.facts], foreign=foreign)
            pools[at].append(
                Candidate(
                    hypothesis, hearing.facts, foreign, loose, verdict, hearing.logprob, rescore
                )
            )
        return pools


def _absent(brief: Brief) -> int:
    return brief.facts.count(ABSENT)
