"""Count the multiply-adds of a speaker's published architecture, ignoring our optimisations."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from raygen.models import Abstractor, AttributeSpeaker, Extractor


class Meter:
    """Counts the steps and multiply-adds of a writer's speaker and extractor, and no others."""

    def __init__(self, writer: Any) -> None:
        self.steps = self.multiply_adds = 0
        model = writer.speaker.model
        speaker = getattr(model, "network", model)
        a_token, a_step = costs(speaker)
        start = speaker.start

        def counted_start(inputs: Sequence[Any]) -> Any:
            self.multiply_adds += a_token * sum(map(len, inputs))
            return _Counted(start(inputs), self, a_step)

        speaker.start = counted_start
        if "extractor" in getattr(writer, "parts", ()):
            self._watch(writer.parts["extractor"])

    def _watch(self, extractor: Extractor) -> None:
        extract, glimpse, choice = extractor.extract, extractor.glimpse, extractor.choice
        a_word = int(extractor.reach.sum())
        a_sentence = weights(extractor.encoder, glimpse.key, choice.key)
        a_step = weights(extractor.pointer, glimpse.query, choice.query)

        def counted_extract(documents: Sequence[Any], count: int | None) -> list[list[int]]:
            extracts = extract(documents, count)
            for (words, lengths), picked in zip(documents, extracts, strict=True):
                self.multiply_adds += a_word * len(words) + a_sentence * len(lengths)
                self.multiply_adds += a_step * (len(picked) + 1)  # the last step is the stop
            return extracts

        extractor.extract = counted_extract


class _Counted:
    def __init__(self, state: Any, meter: Meter, a_step: int) -> None:
        self._state, self._meter, self._a_step = state, meter, a_step
        self.advance, self.keep = state.advance, state.keep

    def predict(self) -> Any:
        prediction = self._state.predict()
        self._count(prediction.scores)
        return prediction

    def logits(self) -> Tensor:
        """A pretrained network's steps have this in place of `predict`."""
        logits = self._state.logits()
        self._count(logits)
        return logits

    def _count(self, scores: Tensor) -> None:
        beams = scores[..., 0].numel()  # scores: [inputs, beams, vocabulary]
        self._meter.steps += beams
        self._meter.multiply_adds += beams * self._a_step


def costs(speaker: Any) -> tuple[int, int]:
    """Multiply-adds per input token and per step of one beam, without dot-product attention."""
    if isinstance(speaker, AttributeSpeaker):
        width, slots = speaker.config.width, len(speaker.config.classes)
        gru = 3 * width * (speaker.words.embedding_dim + 2 * width)
        return 0, gru + width * (width + 2 * slots + speaker.config.vocabulary)
    if isinstance(speaker, Abstractor):
        return (
            weights(speaker.encoder, speaker.project, speaker.key),
            weights(speaker.decoder, speaker.readout, speaker.output),
        )
    if not hasattr(speaker, "model"):  # a speaker for entity lists
        guide = speaker.guide if speaker.config.look_ahead else None
        return (
            weights(speaker.encoder, speaker.project, speaker.key, guide),
            weights(speaker.decoder, speaker.query, speaker.combine, speaker.output),
        )
    model = speaker.model
    head = weights(model.get_output_embeddings())
    if not model.config.is_encoder_decoder:
        return weights(model.base_model), weights(model.base_model) + head
    width, decoder = model.config.hidden_size, model.get_decoder()
    keys = 2 * width * width * len(getattr(decoder, "layers", None) or decoder.block)
    return weights(model.get_encoder()) + keys, weights(decoder) - keys + head


def weights(*modules: nn.Module | None) -> int:
    layers = (layer for module in filter(None, modules) for layer in module.modules())
    products = (layer for layer in layers if not isinstance(layer, nn.Embedding))
    return sum(
        p.numel() for each in products for p in each.parameters(recurse=False) if p.dim() == 2
    )
