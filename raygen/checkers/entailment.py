"""An entailment (natural language inference) model: does a hypothesis follow from a premise?"""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pydantic import BaseModel, ConfigDict

from raygen.errors import Refused

if TYPE_CHECKING:
    from raygen.checkers.classifier import PairClassifier

Pair = tuple[str, str]  # a premise and a hypothesis

_CACHED_PAIRS = 100_000  # bounds a worker's memory in a long run
_JUDGING = threading.Lock()  # a process has one copy of a model, whose tokenizer is not thread-safe


class Judgement(NamedTuple):
    """Probabilities. The remainder is the probability of "neutral"."""

    entailment: float
    contradiction: float


class Pinned(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str  # on the hub, or an absolute path
    revision: str  # a commit, or a digest of the folder's files


ENGLISH = Pinned(
    name="MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli",
    revision="6f5cf0a2b59cabb106aca4c287eed12e357e90eb",
)
MULTILINGUAL = Pinned(
    name="MoritzLaurer/mDeBERTa-v3-base-mnli-xnli",
    revision="8adb042d524ecd5c26d3e3ba0e3fbcf7e2d0864c",
)


def pin(model: str | None, *, english: bool) -> Pinned:
    """`model` is a hub name, NAME@REVISION or a folder. None is the language's default."""
    if model is None:
        return ENGLISH if english else MULTILINGUAL
    for default in (ENGLISH, MULTILINGUAL):
        if model == default.name:
            return default
    from raygen.checkers.classifier import label_places
    from raygen.models.pretrained.checkpoint import Checkpoint

    is_folder = Path(model).expanduser().is_dir()
    name, _, revision = (model, "", "") if is_folder else model.partition("@")
    try:
        found = Checkpoint.locate(name, revision or None)
        label_places(found)
    except Refused as error:
        raise Refused(f"checker.model: {error}") from error
    return Pinned(name=found.name, revision=found.revision)


def download(pinned: Pinned) -> None:
    """Call this on the driver, where the user sees the size of a download."""
    from raygen.models.pretrained.checkpoint import Checkpoint

    Checkpoint(pinned.name, pinned.revision).download()


class Entailment:
    """Cheap to make and to pickle: the weights are loaded when a pair is first judged."""

    def __init__(self, pinned: Pinned, device: str = "cpu") -> None:
        self.pinned = pinned
        self._device = device
        self._known: OrderedDict[Pair, Judgement] = OrderedDict()

    def judge(self, pairs: Sequence[Pair]) -> list[Judgement]:
        """A premise that is too long for the model is read in overlapping windows.

        Raises `BadRow` for a hypothesis that is too long.
        """
        with _JUDGING:
            return self._judge(pairs)

    def _judge(self, pairs: Sequence[Pair]) -> list[Judgement]:
        known = self._known
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in known]:
            scores = _classifier(self.pinned, self._device).classify(new)
            known.update(zip(new, map(Judgement._make, scores), strict=True))
        for pair in pairs:
            known.move_to_end(pair)
        found = [known[pair] for pair in pairs]
        while len(known) > _CACHED_PAIRS:
            known.popitem(last=False)
        return found


@cache
def _classifier(pinned: Pinned, device: str) -> "PairClassifier":
    from raygen.checkers.classifier import PairClassifier
    from raygen.models.pretrained.checkpoint import Checkpoint

    return PairClassifier(Checkpoint(pinned.name, pinned.revision), device)
