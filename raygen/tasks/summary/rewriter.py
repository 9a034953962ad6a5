"""From extracted sentences to a summary: search for rewritings of each, and choose among them.

Searching does not depend on λ, and choosing needs no model.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from raygen.config import Decode, Method
from raygen.decoding.batches import in_batches
from raygen.decoding.choice import choice_of
from raygen.decoding.combination import Option, best_combinations, shortlist_size
from raygen.decoding.distractor import Contrasting
from raygen.decoding.interfaces import Hypothesis, Speaker
from raygen.decoding.pacing import Paced
from raygen.decoding.quotas import Quota, Rationed
from raygen.decoding.rescoring import combined_score
from raygen.decoding.search import beam_search
from raygen.tasks.summary.codec import FIRST_WORD
from raygen.tasks.summary.sentences import keys
from raygen.tasks.summary.voices import Voice, logprobs

_NO_SPECIAL_TOKENS = Quota([0] * FIRST_WORD, [0] * FIRST_WORD)


@dataclass(frozen=True, slots=True)
class Rewriting:
    text: str
    hypothesis: Hypothesis
    rescore: float = 0.0  # what λ weighs against the speaker's score, per word
    listener_logprob: float | None = None

    def score(self, method: Method, decode: Decode) -> float:
        own = self.hypothesis.normalised(decode.length_penalty)
        return combined_score(own, self.rescore, weight=decode.rescoring_weight(method))


Pool = list[Rewriting]


@dataclass(frozen=True)
class Rewriter:
    speaker: Voice
    rescorer: Voice | None  # the listener, or the second speaker
    method: Method
    device: torch.device

    def propose(self, extracts: Sequence[Sequence[str]], decode: Decode) -> list[list[Pool]]:
        """A pool for each sentence of each extract. Sentences of many documents share a batch."""
        # The first sentence is its own distractor, which has no effect.
        pairs = [
            pair
            for extract in extracts
            for pair in zip(extract, [*extract[:1], *extract], strict=False)
        ]
        search = partial(self._search, decode)
        fit = self.speaker.fit(decode.beam_size, self.device)
        pools = in_batches(search, pairs, lambda pair: len(pair[0]), fit)
        if self.rescorer:
            pools = self._rescored(self.rescorer, [sentence for sentence, _ in pairs], pools)
        each = iter(pools)
        return [[next(each) for _ in extract] for extract in extracts]

    def _search(self, decode: Decode, pairs: Sequence[tuple[str, str]]) -> list[Pool]:
        voice = self.speaker
        speaker: Speaker[Any] = voice.model
        if self.method == "distractor":
            speaker = Contrasting(speaker, decode.alpha, decode.belief, decode.plausible)
            inputs: list[Any] = [tuple(voice.inputs(*pair)) for pair in pairs]
        else:
            inputs = [voice.inputs(sentence)[0] for sentence, _ in pairs]
        found = beam_search(
            Rationed(Paced(speaker, FIRST_WORD, decode.word_bonus, decode.no_repeat)),
            [(source, _NO_SPECIAL_TOKENS) for source in inputs],
            beam_size=decode.beam_size,
            max_length=decode.max_new_tokens or voice.max_length,
            length_penalty=decode.length_penalty,
            choose=choice_of(inputs, None, decode.diversity),
        )
        pools = []
        for (sentence, _), hypotheses in zip(pairs, found, strict=True):
            whole = [each for each in hypotheses if each.finished] or hypotheses
            texts = voice.texts([each.tokens for each in whole], sentence)
            pools.append(list(map(Rewriting, texts, whole)))
        return pools

    def _rescored(self, voice: Voice, sources: Sequence[str], pools: list[Pool]) -> list[Pool]:
        listens = self.method == "reconstructor"
        pairs = [
            (each.text, source) if listens else (source, each.text)
            for source, pool in zip(sources, pools, strict=True)
            for each in pool
        ]
        scores = iter(logprobs(voice, pairs, self.device))

        def rescored(each: Rewriting) -> Rewriting:
            total, count = next(scores)
            return replace(each, rescore=total / count, listener_logprob=total if listens else None)

        return [list(map(rescored, pool)) for pool in pools]


def choose(pools: Sequence[Pool], method: Method, decode: Decode) -> list[list[Rewriting]]:
    """The best summary, and after it as many others as `n_best` asks for."""
    size = shortlist_size(len(pools))
    best = [sorted(pool, key=lambda each: -each.score(method, decode))[:size] for pool in pools]
    options = [[Option(keys(r.text), r.score(method, decode)) for r in pool] for pool in best]
    return [
        [pool[at] for pool, at in zip(best, picks, strict=True)]
        for picks in best_combinations(options, decode.n_best or 1)
    ]
