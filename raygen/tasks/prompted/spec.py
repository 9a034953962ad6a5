"""Open `hf:NAME`, with the changes that a user asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from raygen.config import Decode
from raygen.decoding.options import Need
from raygen.decoding.texts import Checker
from raygen.errors import Refused
from raygen.methods import Method
from raygen.models.pretrained.checkpoint import Checkpoint
from raygen.models.pretrained.network import Masked, family_of
from raygen.models.pretrained.prompts import Prompter
from raygen.models.pretrained.settings import GenerationSettings
from raygen.storage.location import Location
from raygen.tasks.prompted.writer import PromptedWriter
from raygen.tasks.requirements import Abilities
from raygen.tasks.task import Decoding
from raygen.tasks.writer import Writer

PREFIX = "hf:"

# Against the empty input, an updated belief is certain within a word or two and the contrast ends.
_DEFAULTS = {"distractor": "empty", "belief": "uniform", "alpha": 0.5, "plausible": 0.1}
_BEAM_TO_RERANK = 4
_PROVIDES = {
    "listener": Need.LISTENER,
    "reverse_prompt": Need.LISTENER,
    "second_speaker": Need.SECOND_SPEAKER,
}


@dataclass(frozen=True)
class PromptedSpec:
    checkpoints: Mapping[str, Checkpoint]  # by role
    decoding: Decoding
    abilities: Abilities

    @property
    def locations(self) -> list[Location]:
        return [Location.of(each.name) for each in self.checkpoints.values() if each.is_local]

    def identity(self) -> dict[str, Any]:
        used = self.abilities.settings_used(self.decoding.method, self.decoding.settings)
        revisions = {role: each.revision for role, each in self.checkpoints.items()}
        return used | {"model": revisions.pop("speaker")} | revisions

    def load(self, device: str = "cpu") -> Writer:
        return PromptedWriter(self.checkpoints, self.decoding, torch.device(device))


def open_prompted(
    model: str, method: str | Method, changes: Mapping[str, Any], checkers: Sequence[Checker]
) -> PromptedSpec:
    has = {Need.SPEAKER, Need.CONTRAST, Need.DISTRACTORS, Need.PROMPT}
    has |= {need for key, need in _PROVIDES.items() if changes.get(key)}
    abilities = Abilities("a prompted model", frozenset(has))
    usual = Decode().method(method)
    abilities.require(type(usual), changes)

    speaker = _find(model)
    settings = GenerationSettings(speaker.generation_settings(), speaker.config.is_encoder_decoder)
    settings.refuse_unsupported(changes.get("ignore_settings", ()))
    own = settings.decode()
    if own["beam_size"] == 1 and (usual.reranks or changes.get("consensus")):
        own["beam_size"] = _BEAM_TO_RERANK
    decode = Decode.parse(_DEFAULTS | own | dict(changes))
    prompter, new_tokens = Prompter(speaker.tokenizer(), speaker.config), decode.max_new_tokens or 0
    if prompter.room(new_tokens) < 1 or new_tokens >= prompter.positions:
        raise Refused(f"the model has {prompter.positions} positions: lower --max-new-tokens")
    others = {
        key: _find(name) for key in ("listener", "second_speaker") if (name := changes.get(key))
    }
    decoding = Decoding(decode, decode.method(method), checkers)
    return PromptedSpec({"speaker": speaker} | others, decoding, abilities)


def _find(model: str) -> Checkpoint:
    name = model.removeprefix(PREFIX)
    name, _, revision = (name, "", "") if Location.of(name).exists() else name.partition("@")
    found = Checkpoint.find(name, revision or None)
    if family_of(found.config) is Masked:
        raise Refused(
            f"{name} only fills in blanks: fine-tune it, as `speaker.pretrained` of a job"
        )
    return found
