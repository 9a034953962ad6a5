"""One checkpoint at work: its searches, and its scores as a listener."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch

from raygen.config import Decode
from raygen.decoding.batches import in_batches
from raygen.decoding.choice import choice_of
from raygen.decoding.distractor import Contrasting
from raygen.decoding.interfaces import Hypothesis, Speaker, Tokens
from raygen.decoding.search import beam_search
from raygen.models.packed import for_decoding
from raygen.models.pretrained.checkpoint import Checkpoint
from raygen.models.pretrained.prompts import Prompter, whole_characters
from raygen.models.pretrained.settings import GenerationSettings
from raygen.models.pretrained.speaker import Pretrained

_SCORED_TOKENS = {"cpu": 1024, "cuda": 16384}  # in a batch, each with a row of logits


class Model:
    def __init__(self, checkpoint: Checkpoint, decode: Decode, device: torch.device) -> None:
        self._checkpoint, self._decode, self._device = checkpoint, decode, device
        self.max_length = decode.max_new_tokens or 0

    @cached_property
    def prompter(self) -> Prompter:
        config = self._checkpoint.config
        return Prompter(self._checkpoint.tokenizer(), config, not config.is_encoder_decoder)

    @cached_property
    def speaker(self) -> Pretrained:
        checkpoint, ignored = self._checkpoint, self._decode.ignore_settings
        given = {k: v for k, v in checkpoint.generation_settings().items() if k not in ignored}
        settings = GenerationSettings(given, checkpoint.config.is_encoder_decoder)
        network = checkpoint.network()
        network.opening = settings.opening
        for_decoding(network, self._device, self._decode.precision)
        ends = settings.tokens("eos_token_id") or [self.prompter.tokenizer.eos_token_id]
        return Pretrained(network, settings, ends)

    def search(self, prompts: Sequence[Sequence[Tokens]]) -> list[list[Hypothesis]]:
        """Each input is a prompt, alone or with its distractor."""
        decode, network = self._decode, self.speaker.network
        beams = max(decode.beam_size, decode.n_best or decode.samples or 1)

        def search(batch: Sequence[Sequence[Tokens]]) -> list[list[Hypothesis]]:
            own = [each[0] for each in batch]
            speaker: Speaker[Any] = self.speaker
            if contrasts := len(batch[0]) > 1:
                speaker = Contrasting(speaker, decode.alpha, decode.belief, decode.plausible)
            return beam_search(
                self.speaker.ruled(speaker, own, decode.no_repeat, self.max_length),
                batch if contrasts else own,
                beam_size=beams,
                max_length=self.max_length,
                length_penalty=decode.length_penalty,
                choose=choice_of(own, decode.seed if decode.samples else None, decode.diversity),
                stop_when_full=self.speaker.settings.given.get("early_stopping") is True,
            )

        def fit(size: int) -> int:
            return network.fitting(size, beams, self.max_length) // len(prompts[0])

        return in_batches(search, prompts, lambda each: max(map(len, each)), fit)

    @torch.inference_mode()
    def score(self, pairs: Sequence[tuple[Tokens, Tokens]]) -> list[float]:
        """log p(text | prompt) for each."""
        return in_batches(
            lambda batch: self.speaker.score(*zip(*batch, strict=True)).tolist(),
            pairs,
            lambda pair: sum(map(len, pair)),
            lambda size: _SCORED_TOKENS[self._device.type] // size,
        )

    def text(self, hypothesis: Hypothesis) -> str:
        text: str = self.prompter.tokenizer.decode(hypothesis.tokens, skip_special_tokens=True)
        return whole_characters(text).strip()
