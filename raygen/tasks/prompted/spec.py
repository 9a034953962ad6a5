"""Open `hf:NAME`, with the changes that a user asks for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from raygen.config import Decode, Method
from raygen.errors import Refused
from raygen.models.pretrained.checkpoint import Checkpoint
from raygen.models.pretrained.network import Masked, family_of
from raygen.models.pretrained.prompts import Prompter
from raygen.models.pretrained.settings import GenerationSettings
from raygen.storage.location import Location
from raygen.tasks.planning import SEARCH_KEYS, Settings
from raygen.tasks.prompted.model import Model
from raygen.tasks.prompted.writer import PromptedWriter
from raygen.tasks.writer import Writer

PREFIX = "hf:"

_COMMON = SEARCH_KEYS | {"prompt", "no_repeat", "diversity", "ignore_settings"}
SETTINGS = Settings(
    "pretrained models that were not fine-tuned",
    {
        "base": _COMMON,
        "reconstructor": _COMMON | {"lambda", "reverse_prompt", "listener"},
        "distractor": _COMMON | {"alpha", "belief", "distractor", "plausible"},
    },
)

# Against the empty input the belief is certain within a word or two, and so is held.
_DEFAULTS = {"distractor": "empty", "belief": "uniform", "alpha": 0.5, "plausible": 0.1}
_BEAM_TO_RERANK = 4


@dataclass(frozen=True)
class PromptedSpec:
    speaker: Checkpoint
    listener: Checkpoint | None
    method: Method
    decode: Decode

    @property
    def locations(self) -> list[Location]:
        models = filter(None, [self.speaker, self.listener])
        return [Location.of(model.name) for model in models if model.is_local]

    def identity(self) -> dict[str, Any]:
        used = SETTINGS.used(self.method, self.decode) | {"model": self.speaker.revision}
        return used | ({"listener": self.listener.revision} if self.listener else {})

    def load(self, device: str = "cpu") -> Writer:
        def model(checkpoint: Checkpoint) -> Model:
            return Model(checkpoint, self.decode, torch.device(device))

        speaker = model(self.speaker)
        listener = model(self.listener) if self.listener else speaker
        return PromptedWriter(speaker, listener, self.method, self.decode)


def open_prompted(model: str, method: Method | None, changes: Mapping[str, Any]) -> PromptedSpec:
    method = method or "base"
    SETTINGS.require_effect(method, changes)
    speaker = _find(model)
    settings = GenerationSettings(speaker.generation_settings(), speaker.config.is_encoder_decoder)
    settings.refuse_unsupported(changes.get("ignore_settings", ()))
    own = settings.decode()
    if method == "reconstructor" and own["beam_size"] == 1:
        own["beam_size"] = _BEAM_TO_RERANK
    decode = Decode.parse(_DEFAULTS | own | dict(changes))
    if method == "reconstructor" and not (decode.listener or decode.reverse_prompt):
        raise Refused(
            "the reconstructor needs a listener: give --listener hf:NAME, or a --reverse-prompt "
            'for the model to listen to itself by, such as "{text} That is a summary of:"'
        )
    prompter, new_tokens = Prompter(speaker.tokenizer(), speaker.config), decode.max_new_tokens or 0
    if prompter.room(new_tokens) < 1 or new_tokens >= prompter.positions:
        raise Refused(f"the model has {prompter.positions} positions: lower --max-new-tokens")
    listener = _find(decode.listener) if decode.listener else None
    return PromptedSpec(speaker, listener, method, decode)


def _find(model: str) -> Checkpoint:
    name = model.removeprefix(PREFIX)
    name, _, revision = (name, "", "") if Location.of(name).exists() else name.partition("@")
    found = Checkpoint.find(name, revision or None)
    if family_of(found.config) is Masked:
        raise Refused(
            f"{name} only fills in blanks: fine-tune it, as `speaker.pretrained` of a job"
        )
    return found
