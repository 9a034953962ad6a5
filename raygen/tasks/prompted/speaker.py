"""The model adapter for a pretrained model as it is: a row fills a prompt, and it goes on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from statistics import fmean
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from raygen.config import Decode
from raygen.decoding.batches import BatchSize, score_pairs
from raygen.decoding.choice import Choice, seed_of
from raygen.decoding.constraints.repetition_penalty import RepetitionPenalty
from raygen.decoding.interfaces import Constraint, Hypothesis, Tokens
from raygen.decoding.texts import Candidate, NBest, Score, Search, Source
from raygen.models.packed import for_decoding
from raygen.models.pretrained.checkpoint import Checkpoint
from raygen.models.pretrained.network import family_of
from raygen.models.pretrained.prompts import Prompter, whole_characters
from raygen.models.pretrained.sampling import IndependentSamples
from raygen.models.pretrained.settings import GenerationSettings
from raygen.models.pretrained.speaker import Pretrained
from raygen.speakers.stepwise import StepwiseSpeaker
from raygen.tasks.prompted.distractors import Values
from raygen.tasks.prompted.template import Template

_SCORED_TOKENS = {"cpu": 1024, "cuda": 16384}  # in a batch, each with a row of logits
_BYTES_PER_WEIGHT = {"float32": 8, "bf16": 6, "int8": 5}  # in float32, and a converted copy
_WEIGHTS = "model*.safetensors"
_CACHED_PROMPTS = 8192
_LISTED_CHARACTERS = 30  # in a message about those that the model cannot read


@dataclass
class PromptedModel:
    """A checkpoint with its prompt. The weights are loaded when `model` is first used."""

    checkpoint: Checkpoint
    template: Template
    settings: Decode
    device: torch.device
    opening: Sequence[Mapping[str, str]] = ()  # chat messages that come before every prompt

    @property
    def max_length(self) -> int:
        return self.settings.max_new_tokens or 0

    @cached_property
    def prompter(self) -> Prompter:
        config, tokenizer = self.checkpoint.config, self.checkpoint.tokenizer()
        return Prompter(tokenizer, config, not config.is_encoder_decoder, self.opening)

    @cached_property
    def _listening_prompter(self) -> Prompter:
        return replace(self.prompter, opening=())  # the instructions are the speaker's

    @cached_property
    def model(self) -> Pretrained:
        checkpoint, config = self.checkpoint, self.checkpoint.config
        settings = GenerationSettings(checkpoint.generation_settings(), config.is_encoder_decoder)
        settings = settings.without(self.settings.ignore_settings)
        if self.settings.own_dtype:
            # Unconverted weights stay mapped from their file, so a node's workers share one copy.
            family = family_of(config)
            network = family(checkpoint.load(family.auto, "language model", _own_dtype(checkpoint)))
            network.eval().requires_grad_(False).to(self.device)
        else:
            network = checkpoint.network()
            for_decoding(network, self.device, self.settings.precision)
        network.opening = settings.opening
        ends = settings.tokens("eos_token_id") or [self.prompter.tokenizer.eos_token_id]
        return Pretrained(network, settings, ends)

    def prompt(self, values: Values) -> tuple[Tokens, bool]:
        """The prompt's tokens, and whether any value was cut to fit."""
        return self.prompter.fitted(self.template.fill, values, self.prompter.room(self.max_length))

    def listen(self, nbests: Sequence[NBest], reverse: Template) -> list[Score]:
        """Score as much of each input as fits after `reverse`, filled with any candidate."""
        prompter, pairs, scales = self._listening_prompter, [], []
        room = prompter.room(prompter.positions // 2)
        for nbest in nbests:
            prompts = [prompter.fitted(reverse.fill, [each.text], room)[0] for each in nbest]
            said = prompter.continuation(" ".join(nbest[0].source.input), max(map(len, prompts)))
            pairs += [(prompt, said) for prompt in prompts]
            # On the speaker's scale, and the same for all, so that it favours no length.
            scales += [fmean(c.length for c in nbest) ** self.settings.length_penalty] * len(nbest)
        return self._scores(pairs, scales)

    def score_texts(self, nbests: Sequence[NBest]) -> list[Score]:
        """Score another speaker's texts after the template, filled with their input."""
        pairs = []
        for nbest in nbests:
            prompt = self.prompt(nbest[0].source.input)[0]
            pairs += [(prompt, self.prompter.continuation(c.text, len(prompt))) for c in nbest]
        return self._scores(pairs, [(len(t) + 1) ** self.settings.length_penalty for _, t in pairs])

    def _scores(
        self, pairs: Sequence[tuple[Tokens, Tokens]], scales: Sequence[float]
    ) -> list[Score]:
        most = _SCORED_TOKENS[self.device.type]
        logprobs = score_pairs(self.model, pairs, lambda n: most // n, lambda p: sum(map(len, p)))
        return [Score(each, each / scale) for each, scale in zip(logprobs, scales, strict=True)]


def memory_needed(checkpoint: Checkpoint, settings: Decode) -> int:
    """The bytes of converted weights. Going by the files' size runs none of the model's code."""
    if settings.own_dtype:
        return 0
    stored = sum(file.stat().st_size for file in checkpoint.folder(weights=True).glob(_WEIGHTS))
    return stored // _own_dtype(checkpoint).itemsize * _BYTES_PER_WEIGHT[settings.precision]


def _own_dtype(checkpoint: Checkpoint) -> torch.dtype:
    return checkpoint.config.dtype or torch.float32


class PromptedSpeaker(StepwiseSpeaker):
    def __init__(self, prompted: PromptedModel, *, contrasts: bool) -> None:
        settings = self._settings = prompted.settings
        penalises_logits = settings.repetition_penalty != 1 and settings.beam_size == 1
        model = replace(prompted.model, gives_logits=penalises_logits and not contrasts)
        super().__init__(model, settings, prompted.device)
        self._prompted = prompted
        self.stop_when_full = prompted.model.settings.given.get("early_stopping") is True
        # A search asks for each prompt several times, and a long one is slow to tokenise.
        self._prompt = lru_cache(maxsize=_CACHED_PROMPTS)(prompted.prompt)

    def generate(self, sources: Sequence[Source], search: Search) -> list[NBest]:
        if self._settings.temperature:
            search = replace(search, beam_size=self._settings.candidates)
        return super().generate(sources, search)

    def asked_for(self, sources: Sequence[Source]) -> list[Constraint]:
        if (penalty := self._settings.repetition_penalty) == 1:
            return super().asked_for(sources)
        first = RepetitionPenalty(penalty, self.context(sources), self.model.gives_logits)
        return [first, *super().asked_for(sources)]

    def choice(self, sources: Sequence[Source], search: Search) -> Choice:
        settings, own = self._settings, self.model.settings
        if not settings.temperature:
            return super().choice(sources, search)
        seeds = [seed_of(settings.seed, (source.input, search.attempt)) for source in sources]
        top_p, min_p = settings.top_p or 1.0, own.given.get("min_p", 0.0)
        return IndependentSamples(seeds, settings.temperature, own.top_k, top_p, min_p)

    def encode(self, *inputs: Values) -> Sequence[Any]:
        return [self._prompt(values)[0] for values in inputs]

    def tokens(self, text: str, source: Source) -> Tokens:
        return self._prompted.prompter.bare(text)

    def max_length(self, sources: Sequence[Source]) -> int:
        return self._prompted.max_length

    def size(self, source: Source) -> int:
        return max(map(len, self.encode(source.input, source.distractor or source.input)))

    def batch_size(self, beams: int) -> BatchSize:
        return lambda size: self.model.network.fitting(size, beams, self._prompted.max_length)

    def context(self, sources: Sequence[Source]) -> Tensor:
        rows = list(map(torch.tensor, self._fed(sources)))
        return pad_sequence(rows, True, padding_value=-1, padding_side="left").to(self.device)

    def constraints(self, sources: Sequence[Source], search: Search) -> list[Constraint]:
        return self._prompted.model.constraints(self._fed(sources), self._prompted.max_length)

    def read(self, source: Source, hypotheses: Sequence[Hypothesis]) -> NBest:
        tokenizer, longest = self._prompted.prompter.tokenizer, self._prompted.max_length
        losses, nbest = self._losses(source.input), []
        end_is_forced = self.model.settings.tokens("forced_eos_token_id")
        for each in hypotheses:
            limits = list(losses)
            if tokenizer.unk_token_id in each.tokens:
                limits.append("the text lacks a character that the model has no token for")
            if not each.finished or (end_is_forced and each.length == longest):
                limits.append(f"the text reached the limit of {longest} tokens")
            text = whole_characters(tokenizer.decode(each.tokens, skip_special_tokens=True))
            nbest.append(Candidate(source, text.strip(), limits=tuple(limits)))
        return nbest

    def _fed(self, sources: Sequence[Source]) -> Sequence[Tokens]:
        """What the decoder is fed before each text."""
        settings = self.model.settings
        if settings.encoder_decoder:
            return [(settings.opening,)] * len(sources)
        return self.encode(*(source.input for source in sources))

    def _losses(self, values: Values) -> list[str]:
        """What of the input did not reach the model."""
        prompter, (tokens, is_cut) = self._prompted.prompter, self._prompt(values)
        room = prompter.room(self._prompted.max_length)
        losses = [f"the input was cut to the {room} tokens that the model reads"] * is_cut
        if prompter.tokenizer.unk_token_id in tokens and (
            unknown := prompter.unknown(self._prompted.template.fill, values, room)
        ):
            losses.append(f"the model cannot read {' '.join(unknown[:_LISTED_CHARACTERS])}")
        return losses
