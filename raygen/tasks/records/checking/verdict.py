"""The fact check: what the slot classifier predicts from a text, against what its record holds."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from raygen.checkers.verdict import NUMBER, REPETITION, Findings
from raygen.decoding.batches import in_batches
from raygen.decoding.interfaces import Tokens
from raygen.models import AttributeListener
from raygen.models.attribute_listener import joint_logprob
from raygen.models.shape import ABSENT, Facts, padded
from raygen.tasks.records.codec import FIRST_PLACEHOLDER, Codec
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import PLACED, Schema

LISTENER_BATCH = 512


class SlotPrediction(NamedTuple):
    facts: Facts
    logprob: float  # log L(input | text)
    confidence: float  # in the least certain of the facts that differ from the input's


@dataclass(frozen=True)
class SlotClassifier:
    """The listener, corrected by what is certain: whether a placeholder is in the text."""

    codec: Codec
    listener: AttributeListener

    @torch.inference_mode()
    def predict(self, inputs: Sequence[Facts], texts: Sequence[Tokens]) -> list[SlotPrediction]:
        """`inputs` are the facts that each text should state, from `Schema.for_listener`."""
        pairs = list(zip(inputs, texts, strict=True))
        return in_batches(self._predict, pairs, lambda pair: len(pair[1]), lambda _: LISTENER_BATCH)

    def _predict(self, pairs: Sequence[tuple[Facts, Tokens]]) -> list[SlotPrediction]:
        expected, texts = zip(*pairs, strict=True)
        reading = self.listener.read(texts).cpu()
        logprobs = joint_logprob(reading, expected)
        certainty, facts = self._corrected(reading, texts).max(dim=2)
        certainty = certainty.masked_fill(facts == torch.tensor(expected), 1)
        columns = (map(tuple, facts.tolist()), logprobs.tolist(), certainty.amin(1).tolist())
        return list(map(SlotPrediction, *columns))

    def _corrected(self, reading: Tensor, texts: Sequence[Tokens]) -> Tensor:
        """Probabilities, [texts, slots, classes]."""
        table = self.codec.table
        tokens, _ = padded(texts, reading.device)
        placeholders = FIRST_PLACEHOLDER + torch.arange(len(table.placed_slots))
        placed = torch.zeros(reading.shape[:2], dtype=torch.bool)
        placed[:, table.placed_slots] = (tokens.unsqueeze(2) == placeholders).any(dim=1)
        predicted = reading.exp()
        predicted[:, :, ABSENT] += predicted[:, :, PLACED]
        predicted[placed] = 0
        predicted[:, :, PLACED] = placed
        predicted[:, [slot.attribute == ACT for slot in table.slots]] = 1  # never in doubt
        return predicted


def judge(
    table: Schema,
    expected: Facts,
    predicted: Sequence[Facts],
    *,
    foreign: Collection[str] = (),
    unplaced: Collection[str] = (),
) -> Findings:
    """The verdict on a text whose segments were classified one by one."""
    if list(predicted) == [expected] and not foreign and not unplaced:
        return Findings()  # as for nearly every text
    missing, surplus = set(unplaced), set(foreign)
    for slot, wanted, *classes in zip(table.slots, expected, *predicted, strict=True):
        if slot.attribute != ACT and classes != [wanted]:
            if wanted != ABSENT and wanted not in classes:
                missing.add(slot.attribute)
            # Other words in place of a placeholder may mean its value: it is missing, not wrong.
            if set(classes) - {ABSENT, wanted} and (wanted != PLACED or wanted in classes):
                surplus.add(slot.attribute)
    if not missing and not surplus:
        return Findings()
    held = {*table.stated(expected), *unplaced}
    kinds = (missing - surplus, surplus & held, surplus - held)
    names = [*table.attributes, NUMBER, REPETITION]
    omitted, wrong, added = (tuple(name for name in names if name in kind) for kind in kinds)
    return Findings(omitted, wrong, added)
