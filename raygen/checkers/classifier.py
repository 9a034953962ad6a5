"""Run one of transformers' sequence classifiers on pairs of a premise and a hypothesis."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor

from raygen.decoding.batches import in_batches
from raygen.errors import BadRow, Refused
from raygen.hardware import has_bf16
from raygen.models.packed import for_decoding
from raygen.models.pretrained.checkpoint import Checkpoint

Scores = tuple[float, float]  # the probabilities of entailment and of contradiction
_Encoded = dict[str, list[int]]

_MAX_TOKENS = 512  # entailment models are not trained on longer pairs, whatever they accept
_CPU_TOKENS, _GPU_TOKENS = 1024, 32768  # in a batch. A GPU needs far more to be kept busy
_ALIKE = 0.8  # the shortest pair of a batch, as a share of its longest
_HYPOTHESIS_SHARE = 0.75  # of the tokens at most, so that a window of the premise still fits
_WINDOW_SHARE = 0.6  # of a long premise, from each end. It is over half, so the windows overlap


def label_places(checkpoint: Checkpoint) -> list[int]:
    """Which of the model's outputs are entailment and contradiction."""
    labels = {str(label).lower(): int(at) for at, label in checkpoint.config.id2label.items()}
    if not {"entailment", "contradiction"} <= labels.keys():
        raise Refused(
            f"{checkpoint.name} is not an entailment model: its labels are "
            f"{', '.join(list(labels)[:5])}, not entailment, neutral and contradiction"
        )
    return [labels["entailment"], labels["contradiction"]]


class PairClassifier:
    def __init__(self, checkpoint: Checkpoint, device: str) -> None:
        checkpoint.download()
        self._device = torch.device(device)
        self._places = label_places(checkpoint)
        self._tokenizer = checkpoint.tokenizer()
        dtype = torch.bfloat16 if has_bf16(self._device) else torch.float32
        auto = transformers.AutoModelForSequenceClassification
        self._model = checkpoint.load(auto, "entailment model", dtype)
        for_decoding(self._model, self._device, "float32")
        positions = getattr(checkpoint.config, "max_position_embeddings", _MAX_TOKENS)
        self._limit = min(_MAX_TOKENS, self._tokenizer.model_max_length, positions)
        for module in self._model.modules():
            if type(module).__name__ == "DisentangledSelfAttention" and module.relative_attention:
                _use_near_positions_only(module)
        if checkpoint.config.model_type == "deberta-v2":
            _finish_first_token_only(self._model.deberta.encoder.layer[-1])

    def classify(self, pairs: Sequence[tuple[str, str]]) -> list[Scores]:
        """A long premise is split into windows, and gets the scores of its most entailing one."""
        windows = [self._windows(*pair) for pair in pairs]
        flat = [window for each in windows for window in each]
        batch_size = partial(self._batch_size, sorted(map(_length, flat)))
        scores = iter(in_batches(self._run, flat, _length, batch_size))
        return [max(next(scores) for _ in each) for each in windows]

    def _batch_size(self, lengths: Sequence[int], longest: int) -> int:
        """On a CPU, padding costs as much as words, and so a batch ends where pairs get short."""
        if self._device.type == "cuda":
            return _GPU_TOKENS // longest
        alike = bisect_right(lengths, longest) - bisect_left(lengths, _ALIKE * longest)
        return min(_CPU_TOKENS // longest, alike)

    def _windows(self, premise: str, hypothesis: str) -> list[_Encoded]:
        whole = dict(self._tokenizer(premise, hypothesis))
        if len(whole["input_ids"]) <= self._limit:
            return [whole]
        taken = len(self._tokenizer("", hypothesis)["input_ids"])
        if taken > _HYPOTHESIS_SHARE * self._limit:
            raise BadRow(
                f"a sentence of {taken:,} tokens is too long for the entailment model to check"
            )
        size = int(_WINDOW_SHARE * len(premise))
        parts = premise[:size], premise[len(premise) - size :]
        return [window for part in parts for window in self._windows(part, hypothesis)]

    @torch.inference_mode()
    def _run(self, windows: Sequence[_Encoded]) -> list[Scores]:
        batch = self._tokenizer.pad(list(windows), return_tensors="pt").to(self._device)
        probabilities = self._model(**batch).logits.float().softmax(dim=1)
        return [(yes, no) for yes, no in probabilities[:, self._places].tolist()]


def _length(window: _Encoded) -> int:
    return len(window["input_ids"])


def _use_near_positions_only(attention: Any) -> None:
    """DeBERTa projects all 512 relative positions in each layer, of which a short pair uses few.

    Leaving out the others gives the same scores in about half the time.
    """
    whole, bias = attention.pos_ebd_size, attention.disentangled_attention_bias

    def near(query: Tensor, key: Tensor, positions: Tensor, table: Tensor, scale: int) -> Any:
        span = attention.pos_ebd_size = min(query.size(-2), whole)
        return bias(query, key, positions, table[whole - span : whole + span], scale)

    attention.disentangled_attention_bias = near


def _finish_first_token_only(last_layer: Any) -> None:
    """The classifier reads only the first token, so after the last attention the rest can go."""
    last_layer.attention.output.register_forward_pre_hook(
        lambda _, states: tuple(each[:, :1] for each in states)  # [pairs, tokens, width]
    )
