"""A pretrained model that is trained on a task's pairs, whole or by LoRA (Hu et al. 2021).

As with raygen's own speakers, its first tokens are the task's *markers*: the end, the unknown word,
placeholders and the like. They are added at the end of the model's vocabulary, and their ids are
swapped with those of its first tokens. A model that has an end token of its own keeps using it.
"""

import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from raygen.decoding.interfaces import Prediction, Tokens
from raygen.errors import BadRow
from raygen.models import FINE_TUNED
from raygen.models.linear import use_own_products
from raygen.models.pretrained.checkpoint import (
    Checkpoint,
    read_config,
    read_tokenizer,
    without_hub_kernels,
)
from raygen.models.pretrained.network import DecoderOnly, Masked, Network, Steps, family_of
from raygen.models.pretrained.prompts import Prompter, whole_characters
from raygen.models.pretrained.spacing import forgets_spaces, joined, learn_spacing
from raygen.models.shape import END, UNKNOWN, FineTunedShape

Pieces = Sequence[str | int]  # text, and markers

# Text that follows a marker is tokenised behind this word, so that it gains no space of its own.
_ANCHOR = "q"


class FineTuned(nn.Module):
    kind = FINE_TUNED
    end_token = END

    def __init__(self, config: FineTunedShape, network: Network | None = None) -> None:
        """Without `network`, the weights that training changes are left to be loaded."""
        super().__init__()
        self.config = config
        with tempfile.TemporaryDirectory() as folder:
            for name, content in config.files.items():
                Path(folder, Path(name).name).write_text(content, encoding="utf-8")
            own, self._tokenizer = read_config(Path(folder)), read_tokenizer(Path(folder))
        if network is None and config.lora:
            network = Checkpoint(config.name, config.revision).network()
        if network is None:
            family = family_of(own)
            with without_hub_kernels():
                model = family.auto.from_config(own, dtype=torch.float32, trust_remote_code=False)
            network = family(model)
        self.network = network
        network.opening = config.opening
        self._prompter = Prompter(self._tokenizer, own, config.continues)
        self._anchor = self._prompter.bare(_ANCHOR)
        self._first_new = len(network.model.get_input_embeddings().weight)
        # A masked model has learned never to predict its separator, and is slow to unlearn that.
        own_end = None if isinstance(network, Masked) else self._tokenizer.eos_token_id
        self._end = self._swapped(END) if own_end is None else own_end
        self._add_markers()
        if config.dropout is not None:
            for module in network.modules():
                if isinstance(module, nn.Dropout):
                    module.p = config.dropout
        use_own_products(network)
        self._adapted = self._with_adapters() if config.lora else None

    @classmethod
    def of(cls, checkpoint: Checkpoint, markers: Sequence[str], **options: Any) -> Self:
        """`markers` has a word for what each means, to start its embedding from."""
        network, tokenizer = checkpoint.network(), checkpoint.tokenizer()
        with tempfile.TemporaryDirectory() as folder:
            for each in (checkpoint.config, tokenizer):
                each.save_pretrained(folder)
            files = {
                file.name: file.read_text(encoding="utf-8")
                for file in Path(folder).iterdir()
                if file.suffix in (".json", ".jinja")
            }
        opening = checkpoint.generation_settings().get("decoder_start_token_id", 0)
        embeddings, head = (
            network.model.get_input_embeddings(),
            network.model.get_output_embeddings(),
        )
        shape = FineTunedShape(
            name=checkpoint.name,
            revision=checkpoint.revision,
            files=files,
            markers=list(markers),
            opening=tokenizer.mask_token_id if isinstance(network, Masked) else opening,
            continues=type(network) is DecoderOnly,
            tied=embeddings.weight is head.weight,
            **options,
        )
        for parameter in network.parameters():  # to close the memory map of the model's file
            parameter.data = parameter.data.clone()
        return cls(shape, network)

    def limit_to(self, max_length: int) -> None:
        self.config = replace(self.config, max_length=max_length)

    def space_as(self, texts: Iterable[Pieces]) -> None:
        """Learn the spacing of `texts`, if the tokenizer cannot restore spaces by itself."""
        if forgets_spaces(self._tokenizer):
            runs = (run for pieces in texts for run in _runs(pieces) if isinstance(run, str))
            spacing = learn_spacing(self._tokenizer, map(self._prompter.plain, runs))
            self.config = replace(self.config, spacing=spacing)

    def prompt(self, text: str) -> Tokens:
        continues = type(self.network) is DecoderOnly and not self._tokenizer.chat_template
        tokens = self._prompter.tokens(f"{text}\n" if continues else text)
        if len(tokens) > (room := self._prompter.room(self.config.max_length)):
            raise BadRow(f"the input is {len(tokens)} tokens, and the model has room for {room}")
        return tokens

    def fits(self, prompt: Tokens, length: int) -> bool:
        """Whether a text of `length` tokens can follow."""
        return len(prompt) <= self._prompter.room(length) and length < self._prompter.positions

    def tokens(self, pieces: Pieces) -> Tokens:
        tokens: list[int] = []
        for run in _runs(pieces):
            if isinstance(run, str):
                own = self._prompter.bare(_ANCHOR + run)[len(self._anchor) :]
                tokens += [
                    UNKNOWN if token == self._tokenizer.unk_token_id else self._swapped(token)
                    for token in own
                ]
            else:
                tokens.append(run)
        return tuple(tokens)

    def pieces(self, tokens: Tokens) -> list[str | int]:
        pieces: list[str | int] = []
        for is_marker, run in groupby(tokens, lambda token: token < len(self.config.markers)):
            if is_marker:
                pieces += run
            else:
                pieces.append(self._text(list(map(self._swapped, run))))
        return pieces

    def start(self, inputs: Sequence[Tokens]) -> "_State":
        markers = len(self.config.markers)
        unused = range(len(self._tokenizer), self._first_new)
        textless = [self._swapped(token) for token in {*self._tokenizer.all_special_ids, *unused}]
        banned = torch.tensor(textless, device=self.network.device)
        steps = self.network.start(inputs)
        return _State(steps, markers, self._first_new, self._swapped(self._end), banned)

    def score(self, inputs: Sequence[Tokens], texts: Sequence[Tokens]) -> Tensor:
        return self.network.score(inputs, [(*map(self._swapped, t), self._end) for t in texts])

    def loss(self, inputs: Sequence[Tokens], texts: Sequence[Tokens]) -> Tensor:
        return -self.score(inputs, texts).sum()

    def fitting(self, prompt: int, beams: int) -> int:
        return self.network.fitting(prompt, beams, self.config.max_length)

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:  # type: ignore[override]
        """Only what training changes, and tied weights once."""
        return {name: p.detach() for name, p in self.named_parameters() if p.requires_grad}

    def load_state_dict(self, state: Mapping[str, Any], *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        if odd := state.keys() ^ self.state_dict().keys():
            raise ValueError(f"the weights do not fit the model: see {min(odd)}")
        return super().load_state_dict(state, strict=False)

    def merge(self) -> None:
        """Fold LoRA's adapters into the weights, so that they do not slow down decoding."""
        if self._adapted:
            self._adapted[0].merge_and_unload()

    def _text(self, own: list[int]) -> str:
        if self.config.spacing is not None:
            return joined(self._tokenizer.convert_ids_to_tokens(own), self.config.spacing)
        text: str = self._tokenizer.decode([*self._anchor, *own])
        return whole_characters(text).lstrip().removeprefix(_ANCHOR)

    def _swapped(self, token: int) -> int:
        """Convert a token id from the task's numbering to the model's, or back."""
        if token < len(self.config.markers):
            return token + self._first_new
        return token - self._first_new if token >= self._first_new else token

    @torch.no_grad()
    def _add_markers(self) -> None:
        model, markers = self.network.model, self.config.markers
        head = None if self.config.tied else model.get_output_embeddings().weight.clone()
        model.resize_token_embeddings(self._first_new + len(markers), mean_resizing=False)
        if head is not None:  # resizing may have tied them
            model.get_output_embeddings().weight = nn.Parameter(pad(head, (0, 0, 0, len(markers))))
        meanings = [list(self._prompter.bare(f" {word}")) for word in markers]
        generator = torch.Generator().manual_seed(0)
        for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
            for table in layer.parameters():
                # Half is noise. A marker equal to its word's embedding would be generated for it.
                spread, centre = torch.std_mean(table[: self._first_new], dim=0)
                meant = torch.stack([table[ids].mean(dim=0) for ids in meanings]) - centre
                noise = spread * torch.randn(meant.shape, generator=generator)
                table[self._first_new :] = centre + (meant + noise) / math.sqrt(2)

    def _with_adapters(self) -> list[Any]:
        """Returned in a list, so that torch does not register peft's wrapper as a submodule."""
        from peft import LoraConfig, get_peft_model

        model, lora = self.network.model, self.config.lora
        assert lora is not None
        embeddings, head = model.get_input_embeddings(), model.get_output_embeddings()
        new = list(range(self._first_new, self._first_new + len(self.config.markers)))
        tables = [embeddings] if head.weight is embeddings.weight else [embeddings, head]
        names = {module: name for name, module in model.named_modules()}
        linear = [n for m, n in names.items() if isinstance(m, nn.Linear) and m is not head]
        options = LoraConfig(
            r=lora["rank"],
            lora_alpha=lora["alpha"],
            lora_dropout=lora["dropout"],
            target_modules=lora["modules"] or linear,
            trainable_token_indices={names[table]: new for table in tables},
        )
        return [get_peft_model(model, options)]


def _runs(pieces: Pieces) -> Iterator[str | int]:
    """Join adjacent pieces of text, and leave the markers as they are."""
    for is_text, run in groupby(pieces, lambda piece: isinstance(piece, str)):
        if is_text:
            yield "".join(map(str, run))
        else:
            yield from run


@dataclass(frozen=True)
class _State:
    steps: Steps
    markers: int
    first_new: int
    own_end: int
    banned: Tensor  # special and unused tokens, which stand for no text

    def predict(self) -> Prediction:
        logits = self.steps.logits()
        first, new = logits[..., : self.markers], logits[..., self.first_new :]
        before = first.clone()
        first.copy_(new)
        new.copy_(before)
        logprobs = logits.log_softmax(dim=2, dtype=torch.float32)
        logprobs[..., END] = logprobs[..., self.own_end]
        logprobs.index_fill_(2, self.banned, -torch.inf)
        return Prediction(logprobs, logprobs)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        shift = (tokens < self.markers).long() - (tokens >= self.first_new).long()
        self.steps.advance(parents, tokens + shift * self.first_new)

    def keep(self, inputs: Tensor) -> None:
        self.steps.keep(inputs)
