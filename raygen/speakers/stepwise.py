"""The one place where a model, its constraints and the beam search are put together."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from raygen.decoding.batches import BatchSize, by_beams, in_batches
from raygen.decoding.choice import Choice, Diverse, Drawn, Sampled, seed_of, top_k
from raygen.decoding.constraints.banned_phrases import BannedPhrases
from raygen.decoding.constraints.no_repeat import NoRepeatNgram
from raygen.decoding.constraints.word_reward import WordReward
from raygen.decoding.interfaces import Constraint, Hypothesis, Speaker, Tokens
from raygen.decoding.options import SearchOptions
from raygen.decoding.search import beam_search, forced_logprobs
from raygen.decoding.texts import Candidate, NBest, Score, Search, Source, candidates_of


@dataclass
class StepwiseSpeaker(ABC):
    """A model that predicts a token at a time. Each task's subclass is its model adapter."""

    model: Any  # a `Speaker`
    options: SearchOptions
    device: torch.device
    codec: Any = None  # of a trained task

    first_word = 0  # the tokens before it are special, such as placeholders
    stop_when_full = False
    drops_unfinished = False  # whether a text that was cut off is only a last resort
    constrains_samples = True
    steps = 0  # taken so far, summed over hypotheses; tuning counts them as a setting's cost

    @abstractmethod
    def constraints(self, sources: Sequence[Source], search: Search) -> list[Constraint]:
        """The task's own, for one batch."""

    @abstractmethod
    def read(self, source: Source, hypotheses: Sequence[Hypothesis]) -> NBest:
        """A candidate for each hypothesis, with its text and the limits that it hit."""

    @abstractmethod
    def tokens(self, text: str, source: Source) -> Tokens:
        """How the model would say these words for this source."""

    def encode(self, *inputs: Any) -> Sequence[Any]:
        """An input, and perhaps its distractor, as the model takes them."""
        return inputs

    def max_length(self, sources: Sequence[Source]) -> int:
        # A fine-tuned model has tokens of its own, and so a length of its own.
        usual = getattr(self.model.config, "max_length", None) or self.codec.max_length
        return self.options.max_new_tokens or int(usual)

    def size(self, source: Source) -> int:
        return len(source.input)

    def batch_size(self, beams: int) -> BatchSize:
        return by_beams(beams, self.device)

    def context(self, sources: Sequence[Source]) -> Tensor | None:
        """The tokens that the decoder is fed before its text, as `NoRepeatNgram` takes them."""
        return None

    def generate(self, sources: Sequence[Source], search: Search) -> list[NBest]:
        # A distractor takes as many beams again.
        batch_size = self.batch_size(search.beam_size * (2 if search.steer else 1))
        return in_batches(partial(self._generate, search), sources, self.size, batch_size)

    def sample(self, sources: Sequence[Source], count: int) -> list[list[Sequence[Hashable]]]:
        def draw(batch: Sequence[Source]) -> list[list[Sequence[Hashable]]]:
            copies = [source for source in batch for _ in range(count)]
            found = beam_search(
                self.model,
                [each for source in batch for each in [*self.encode(source.input)] * count],
                beam_size=1,
                max_length=self.max_length(copies),
                constraints=self.constraints(copies, Search(1)) if self.constrains_samples else (),
                choose=Drawn(count),
            )
            self.steps += _steps(found)
            texts: list[Sequence[Hashable]] = [hypotheses[0].tokens for hypotheses in found]
            return [texts[start : start + count] for start in range(0, len(texts), count)]

        return in_batches(draw, sources, self.size, self.batch_size(count))

    def score(self, nbests: Sequence[NBest]) -> list[Score]:
        """Score the candidates of another speaker that has the same tokens."""

        def work(batch: Sequence[Candidate]) -> list[Score]:
            inputs = [self.encode(each.source.input)[0] for each in batch]
            texts: list[Any] = [each.tokens for each in batch]
            logprobs = forced_logprobs(self.model, inputs, texts).tolist()
            return [
                Score(logprob, logprob / (len(text) + 1) ** self.options.length_penalty)
                for logprob, text in zip(logprobs, texts, strict=True)
            ]

        candidates = candidates_of(nbests)
        return in_batches(work, candidates, lambda c: self.size(c.source), self.batch_size(1))

    def _generate(self, search: Search, sources: Sequence[Source]) -> list[NBest]:
        speaker: Speaker[Any] = self.model
        if search.steer:
            speaker = search.steer(speaker)
            # An input that is its own distractor is decoded as if it had none.
            inputs = [self.encode(each.input, each.distractor or each.input) for each in sources]
        else:
            inputs = [self.encode(each.input)[0] for each in sources]
        found = beam_search(
            speaker,
            inputs,
            beam_size=search.beam_size,
            max_length=self.max_length(sources),
            length_penalty=self.options.length_penalty,
            constraints=[*self.asked_for(sources), *self.constraints(sources, search)],
            choose=self.choice(sources, search),
            stop_when_full=self.stop_when_full,
        )
        self.steps += _steps(found) * search.beam_size * (2 if search.steer else 1)
        return [self._nbest(*pair, search) for pair in zip(sources, found, strict=True)]

    def asked_for(self, sources: Sequence[Source]) -> list[Constraint]:
        """The constraints that the options ask for. They come first, so a task's can overrule."""
        options, end, constraints = self.options, self.model.end_token, list[Constraint]()
        if options.word_bonus:
            constraints.append(WordReward(options.word_bonus, self.first_word, end))
        if options.no_repeat:
            context = self.context(sources)
            constraints.append(NoRepeatNgram(options.no_repeat, self.first_word, context))
        if options.ban:
            phrases = [self._banned_tokens(source) for source in sources]
            constraints.append(BannedPhrases(phrases, self.device))
        return constraints

    def _banned_tokens(self, source: Source) -> list[Tokens]:
        """The usual spellings of each phrase. The checker catches any other."""
        cases = (str, str.lower, str.capitalize, str.title, str.upper)
        spellings = {f" {case(each)}" for each in self.options.ban for case in cases}
        # Without its space, a word in lower case is more likely the end of a longer one.
        spellings |= {each.lstrip() for each in spellings if each[1].isupper()}
        return list(filter(None, {self.tokens(each, source) for each in spellings}))

    def choice(self, sources: Sequence[Source], search: Search) -> Choice:
        options = self.options
        best: Choice = Diverse(options.diversity) if options.diversity else top_k
        if options.sampled:
            return Sampled([seed_of(options.seed, source.input) for source in sources], best)
        return best

    def _nbest(self, source: Source, hypotheses: list[Hypothesis], search: Search) -> NBest:
        if self.drops_unfinished:
            hypotheses = [each for each in hypotheses if each.finished] or hypotheses
        hypotheses = hypotheses[:1] if search.best_only else hypotheses
        distinct: dict[str, Candidate] = {}  # several sequences of tokens can spell one text
        for candidate, found in zip(self.read(source, hypotheses), hypotheses, strict=True):
            candidate.tokens, candidate.length = found.tokens, found.length
            candidate.speaker_logprob = found.logprob
            candidate.speaker_score = found.normalised(self.options.length_penalty)
            distinct.setdefault(candidate.text, candidate)
        return list(distinct.values())


def _steps(found: Sequence[Sequence[Hypothesis]]) -> int:
    """Each input was searched for as many steps as its longest hypothesis has, or a few more."""
    return sum(max((each.length for each in hypotheses), default=0) for hypotheses in found)
