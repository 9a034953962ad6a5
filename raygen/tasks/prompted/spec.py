"""Open `hf:NAME` or `openai:NAME`, with the changes that a user asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from raygen.config import Decode
from raygen.decoding.options import Need
from raygen.decoding.texts import Checker
from raygen.errors import Refused, require_extra
from raygen.methods import Method
from raygen.models.pretrained.checkpoint import Checkpoint
from raygen.models.pretrained.network import Masked, family_of
from raygen.models.pretrained.prompts import Prompter
from raygen.models.pretrained.settings import GenerationSettings
from raygen.speakers.server import Endpoint, Message
from raygen.storage.location import Location, fingerprint
from raygen.tasks.prompted.checked import EndpointWriter, LocalWriter
from raygen.tasks.prompted.listeners import Listener, PromptedListener, TrainedListener
from raygen.tasks.prompted.prompts import PromptBuilder
from raygen.tasks.prompted.speaker import PromptedModel, memory_needed
from raygen.tasks.prompted.template import Template, reverse_template
from raygen.tasks.prompted.writer import PromptedWriter
from raygen.tasks.records.checking.nli import NLI, NliSpec, open_nli
from raygen.tasks.requirements import Abilities
from raygen.tasks.task import Decoding
from raygen.tasks.writer import Writer

HUB, ENDPOINT = "hf:", "openai:"

# Against the empty input, an updated belief is certain within a word or two and the contrast ends.
_DEFAULTS = {"distractor": "empty", "belief": "uniform", "alpha": 0.5, "plausible": 0.1}
_TO_RERANK = 4  # candidates, if the model would otherwise give one
_ENDPOINT_TOKENS = 512
_PROVIDES = {
    "listener": Need.LISTENER,
    "reverse_prompt": Need.LISTENER,
    "second_speaker": Need.SECOND_SPEAKER,
}
_OF_BEAM_SEARCH = ("beam_size", "samples", "variety", "diversity")
_CHANGE_NO_TEXT = ("concurrency", "budget")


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
        return used | {
            "model" if role == "speaker" else role: each.revision
            for role, each in self.checkpoints.items()
        }

    def worker_memory(self) -> int:
        """The bytes of weights that each CPU worker holds for itself."""
        return sum(memory_needed(c, self.decoding.settings) for c in self.checkpoints.values())

    def load(self, device: str = "cpu") -> Writer:
        return PromptedWriter(self.checkpoints, self.decoding, torch.device(device))


@dataclass(frozen=True)
class CheckedSpec(PromptedSpec):
    """A model that writes from a row's attributes, and is checked against them."""

    endpoint: Endpoint | None  # in place of a speaker among the checkpoints
    attributes: tuple[str, ...] | None
    opening: Sequence[Message]
    nli: NliSpec
    trained_listener: TrainedListener | None

    @property
    def locations(self) -> list[Location]:
        trained = [self.trained_listener.location] if self.trained_listener else []
        return [*super().locations, *self.nli.locations, *trained]

    def identity(self) -> dict[str, Any]:
        used = {key: v for key, v in super().identity().items() if key not in _CHANGE_NO_TEXT}
        used["attributes"] = self.attributes and sorted(self.attributes)
        used["examples"] = fingerprint(self.opening)  # their content, with the instructions
        used["checker"] = self.nli.identity()["model"]
        if self.trained_listener:
            used["listener"] = self.trained_listener.revision
        if self.endpoint:
            used |= {"model": ENDPOINT + self.endpoint.model, "base_url": self.endpoint.address}
        return used

    def load(self, device: str = "cpu") -> Writer:
        settings, message = self.decoding.settings, Template.parse("{message}", "")
        models = {
            role: PromptedModel(checkpoint, message, settings, torch.device(device), self.opening)
            for role, checkpoint in self.checkpoints.items()
        }
        listener: Listener | None = None
        if self.trained_listener:
            listener = replace(self.trained_listener)  # a copy, so that the spec holds no weights
        elif Need.LISTENER in self.decoding.method.needs:
            model = models.get("listener") or models["speaker"]
            listener = PromptedListener(model, reverse_template(settings.reverse_prompt))
        prompts = PromptBuilder(settings.prompt, self.attributes)
        common = (self.decoding, prompts, self.nli, listener, device)
        if self.endpoint:
            return EndpointWriter(self.endpoint, self.opening, *common)
        return LocalWriter(models["speaker"], *common)


def open_prompted(
    model: str,
    method: str | Method | None,
    changes: Mapping[str, Any],
    attributes: Sequence[str] | None,
    checkers: Sequence[Checker],
) -> PromptedSpec:
    is_endpoint = model.startswith(ENDPOINT)
    is_checked = is_endpoint or attributes is not None or bool(changes.get("examples"))
    method = method or ("reconstructor" if is_checked and changes.get("listener") else "base")
    abilities = _abilities(changes, is_endpoint=is_endpoint, is_checked=is_checked)
    usual = Decode().method(method)
    abilities.require(type(usual), changes)
    reranks = usual.reranks or bool(changes.get("consensus"))
    enough = max(_TO_RERANK if reranks else 1, changes.get("n_best") or 1)

    checkpoints: dict[str, Checkpoint] = {}
    own: dict[str, Any] = {"max_new_tokens": _ENDPOINT_TOKENS, "candidates": enough}
    if not is_endpoint:
        require_extra("pretrained")
        checkpoints["speaker"] = _find(model)
        own = _own_settings(checkpoints["speaker"], changes, enough, reranks=reranks)
    decode = Decode.parse(_DEFAULTS | own | {"verify": is_checked} | dict(changes))
    if not is_endpoint:
        _require_usable(checkpoints["speaker"], decode)
    is_trained = is_checked and decode.listener and not decode.listener.startswith(HUB)
    for role in ("second_speaker",) if is_trained else ("listener", "second_speaker"):
        if name := changes.get(role):
            checkpoints[role] = _find(name)
    decoding = Decoding(decode, decode.method(method), checkers)
    if not is_checked:
        return PromptedSpec(checkpoints, decoding, abilities)

    nli = open_nli(f"{NLI}:{decode.checker or ''}", "", attributes)
    return CheckedSpec(
        checkpoints,
        decoding,
        abilities,
        endpoint=_endpoint(model, decode) if is_endpoint else None,
        attributes=nli.attributes,
        opening=PromptBuilder(decode.prompt, attributes).opening(
            decode.system_prompt, decode.examples
        ),
        nli=nli,
        trained_listener=TrainedListener.find(changes["listener"]) if is_trained else None,
    )


def _abilities(changes: Mapping[str, Any], *, is_endpoint: bool, is_checked: bool) -> Abilities:
    has = {Need.SPEAKER, Need.PROMPT} | {_PROVIDES[key] for key in _PROVIDES if changes.get(key)}
    if is_endpoint:
        # It gives no scores for a text, so it cannot be its own listener.
        has -= {Need.SECOND_SPEAKER} | (set() if changes.get("listener") else {Need.LISTENER})
        return Abilities("an endpoint", frozenset(has | {Need.ENDPOINT, Need.ATTRIBUTES}))
    has |= {Need.STEPWISE, Need.CONTRAST}
    if is_checked:
        has = (has | {Need.ATTRIBUTES}) - {Need.SECOND_SPEAKER}
        return Abilities("a model that writes from attributes", frozenset(has))
    return Abilities("a prompted model", frozenset(has | {Need.DISTRACTORS}))


def _endpoint(model: str, decode: Decode) -> Endpoint:
    if not (name := model.removeprefix(ENDPOINT)):
        raise Refused("give the name that the server has for the model, as in openai:NAME")
    if not decode.base_url:  # rows never leave the machine for an address that was not typed
        raise Refused(
            "give the server's address with --base-url, such as http://localhost:8000/v1 "
            "or https://api.openai.com/v1"
        )
    sampling = decode.model_dump(include={"temperature", "top_p"}, exclude_none=True)
    limit = decode.max_new_tokens or _ENDPOINT_TOKENS
    return Endpoint(decode.base_url, name, limit, sampling, decode.concurrency, decode.budget)


def _own_settings(
    speaker: Checkpoint, changes: Mapping[str, Any], enough: int, *, reranks: bool
) -> dict[str, Any]:
    """The defaults of `decode`. The user's choice of search or sampling overrules the model's."""
    settings = GenerationSettings(speaker.generation_settings(), speaker.config.is_encoder_decoder)
    ignored = changes.get("ignore_settings", ())
    settings.refuse_unsupported(ignored)
    own, honoured = settings.decode(), settings.without(ignored)
    own["repetition_penalty"] = honoured.given.get("repetition_penalty", 1.0)
    searching = [key for key in _OF_BEAM_SEARCH if changes.get(key)]
    drawing = changes.get("temperature") or changes.get("top_p") or changes.get("candidates", 1) > 1
    is_greedy = changes.get("temperature") == 0
    if drawing and (searching or is_greedy):
        raise Refused(
            "--temperature, --top-p and --candidates are for sampling, and "
            f"{searching[0] if searching else 'a temperature of 0'} is for beam search"
        )
    if drawing or (honoured.given.get("do_sample") and not searching and not is_greedy):
        return own | honoured.sampling() | {"beam_size": 1, "candidates": enough}
    return own | ({"beam_size": _TO_RERANK} if reranks and own["beam_size"] == 1 else {})


def _require_usable(speaker: Checkpoint, decode: Decode) -> None:
    prompter, new_tokens = Prompter(speaker.tokenizer(), speaker.config), decode.max_new_tokens or 0
    if prompter.room(new_tokens) < 1 or new_tokens >= prompter.positions:
        raise Refused(f"the model has {prompter.positions} positions: lower --max-new-tokens")
    if decode.own_dtype and decode.precision != "float32":
        raise Refused("--own-dtype and --precision both choose the weights' type: give one of them")


def _find(model: str) -> Checkpoint:
    name = model.removeprefix(HUB)
    name, _, revision = (name, "", "") if Location.of(name).exists() else name.partition("@")
    found = Checkpoint.find(name, revision or None)
    if family_of(found.config) is Masked:
        raise Refused(
            f"{name} only fills in blanks: fine-tune it, as `speaker.pretrained` of a job"
        )
    return found
