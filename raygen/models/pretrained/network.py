"""Scoring and stepwise decoding for encoder-decoder, decoder-only and masked transformers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad
from torch.nn.utils.rnn import pad_sequence
from transformers.modeling_outputs import BaseModelOutput
from transformers.pytorch_utils import Conv1D

from raygen.decoding.interfaces import Prediction, Tokens, kept_rows
from raygen.errors import Refused
from raygen.models.pretrained.cache import ATTENTION, SharedCache, SourceLayer

# Limits on a batch: the hypotheses in one step, and the memory of the key-value cache.
_CPU_ROWS, _CPU_BYTES = 320, 1 << 30
_GPU_ROWS, _GPU_SHARE = 1 << 15, 0.2


class Network(nn.Module):
    """`opening` is the decoder's start token, or a masked model's mask token."""

    auto: ClassVar[Any]
    opening: int = 0

    def __init__(self, model: Any) -> None:
        super().__init__()
        layers = set(getattr(model.config.get_text_config(), "layer_types", None) or ())
        plain = model._supports_sdpa and layers <= {"full_attention", "sliding_attention"}
        if not (
            plain and (model._supports_attention_backend or model._can_set_attn_implementation())
        ):
            raise Refused(f"{model.config.model_type} models cannot take raygen's attention")
        for each in model.modules():  # some keep a copy of the configuration for each stack
            if isinstance(each, transformers.PreTrainedModel):
                each.set_attn_implementation(ATTENTION)
        for parent in list(model.modules()):
            for name, layer in parent.named_children():
                if isinstance(layer, Conv1D):
                    setattr(parent, name, _as_linear(layer))
        self.model = model

    @property
    def device(self) -> torch.device:
        device: torch.device = self.model.get_input_embeddings().weight.device
        return device

    def start(self, prompts: Sequence[Tokens]) -> "Steps":
        raise NotImplementedError

    def step(self, state: "Steps", parents: Tensor, tokens: Tensor) -> Tensor:
        """The logits after `tokens` [inputs, beams], [inputs * beams, 1, vocabulary]."""
        raise NotImplementedError

    def logits(self, prompts: Sequence[Tokens], texts: Tensor, real: Tensor) -> Tensor:
        """The logits for each real token of `texts` [pairs, length], as [tokens, vocabulary]."""
        raise NotImplementedError

    def score(self, prompts: Sequence[Tokens], texts: Sequence[Tokens]) -> Tensor:
        """log p(text | prompt) for each pair, [pairs]."""
        tokens, real = self._padded(texts)
        logits = self.logits(prompts, tokens, real).flatten(0, -2).float()
        each = -cross_entropy(logits, tokens[real], reduction="none")
        return each.new_zeros(real.shape).masked_scatter(real, each).sum(dim=1)

    def fitting(self, prompt: int, beams: int, new_tokens: int) -> int:
        """The batch size for a search whose prompts have `prompt` tokens."""
        config = self.model.config.get_text_config(decoder=True)
        token_bytes = 8 * config.hidden_size * config.num_hidden_layers
        input_bytes = (
            token_bytes * (prompt + 2 * new_tokens + 8 * beams) + 12 * beams * config.vocab_size
        )
        if self.device.type == "cpu":
            return min(_CPU_ROWS // beams, _CPU_BYTES // input_bytes)
        memory = torch.cuda.get_device_properties(self.device).total_memory
        return min(_GPU_ROWS // beams, int(_GPU_SHARE * memory / input_bytes))

    def _padded(self, texts: Sequence[Tokens], side: str = "right") -> tuple[Tensor, Tensor]:
        rows = [torch.tensor(text, dtype=torch.long) for text in texts]
        tokens = pad_sequence(rows, batch_first=True, padding_value=-1, padding_side=side)
        tokens = tokens.to(self.device)
        return tokens.clamp(min=0), tokens >= 0

    @contextmanager
    def _logits_only_at(self, wanted: Any) -> Iterator[None]:
        """Run the costly output layer only at the `wanted` positions of [rows, length]."""
        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, given: given[0][wanted].unsqueeze(0)):
            yield


class Steps:
    """The state of a search."""

    def __init__(
        self, network: Network, cache: SharedCache, logits: Tensor, source: Sequence[Any] = ()
    ) -> None:
        self.cache = cache
        self.position = cache.positions[:, -1:]  # the position of the last token, [inputs, 1]
        self.source = list(source)  # an encoder's mask, and then its cache's layers
        self._network = network
        self._logits = logits.reshape(len(self.position), 1, -1)
        self._chosen: tuple[Tensor, ...] = ()

    def logits(self) -> Tensor:
        """[inputs, beams, vocabulary]."""
        if not self._chosen:
            return self._logits
        parents, tokens = self._chosen
        self.position = self.position + 1
        logits = self._network.step(self, parents, tokens)
        self.cache.length += 1
        return logits.view(*tokens.shape, -1)

    def predict(self) -> Prediction:
        logprobs = self.logits().log_softmax(dim=2, dtype=torch.float32)
        return Prediction(logprobs, logprobs)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        self._chosen = parents, tokens

    def keep(self, inputs: Tensor) -> None:
        self._chosen = tuple(each[inputs] for each in self._chosen)
        self.position = self.position[inputs]
        self.cache.keep(inputs)
        if self.source:
            self.source[0], layers = self.source[0][inputs], self.source[1].layers
            kept = iter(kept_rows([t for each in layers for t in (each.keys, each.values)], inputs))
            for layer in layers:
                layer.keys, layer.values = next(kept), next(kept)


class EncoderDecoder(Network):
    auto = transformers.AutoModelForSeq2SeqLM

    def start(self, prompts: Sequence[Tokens]) -> Steps:
        distinct = {prompt: at for at, prompt in enumerate(dict.fromkeys(prompts))}
        encoded, real = self._encode(list(distinct))
        if len(distinct) < len(prompts):  # as when many share one distractor
            owners = torch.tensor([distinct[prompt] for prompt in prompts], device=self.device)
            encoded, real = encoded[owners], real[owners]
        cache = SharedCache(real[:, :1])
        source = real[:, None, None], transformers.Cache(layer_class_to_replicate=SourceLayer)
        first = torch.full_like(cache.positions, self.opening)
        logits = self._decode(first, cache.visible.unsqueeze(1), cache, encoded, *source)
        cache.length = 1
        return Steps(self, cache, logits, source)

    def step(self, state: Steps, parents: Tensor, tokens: Tensor) -> Tensor:
        mask = state.cache.extend(parents, state.position)
        unused = torch.empty(tokens.numel(), 0, 0, device=self.device)  # encoder keys are cached
        return self._decode(tokens.reshape(-1, 1), mask, state.cache, unused, *state.source)

    def logits(self, prompts: Sequence[Tokens], texts: Tensor, real: Tensor) -> Tensor:
        tokens, read = self._padded(prompts)
        fed = pad(texts[:, :-1], (1, 0), value=self.opening)
        with self._logits_only_at(real):
            found = self.model(tokens, read, decoder_input_ids=fed, use_cache=False)
        logits: Tensor = found.logits
        return logits

    def _encode(self, prompts: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """On a CPU, where padding costs as much as words, encode in groups of similar length."""
        order = sorted(range(len(prompts)), key=lambda at: -len(prompts[at]))
        real = self._padded(prompts)[1]
        states: dict[int, Tensor] = {}
        while rest := order[len(states) :]:
            longest = len(prompts[rest[0]])
            group = rest[: max(512 // longest, 1)] if self.device.type == "cpu" else rest
            tokens, read = self._padded([prompts[at] for at in group])
            found = self.model.get_encoder()(input_ids=tokens, attention_mask=read)
            whole = pad(found.last_hidden_state, (0, 0, 0, real.size(1) - longest))
            states.update(zip(group, whole, strict=True))
        return torch.stack([states[at] for at in range(len(prompts))]), real

    def _decode(
        self, tokens: Tensor, mask: Tensor, cache: SharedCache, encoded: Tensor, *source: Any
    ) -> Tensor:
        logits: Tensor = self.model(
            encoder_outputs=BaseModelOutput(last_hidden_state=encoded),
            attention_mask=source[0],
            decoder_input_ids=tokens,
            decoder_attention_mask=mask,
            cache=transformers.EncoderDecoderCache(cache, source[1]),
            use_cache=True,
            slot_positions=cache.positions,
        ).logits
        return logits


class DecoderOnly(Network):
    auto: ClassVar[Any] = transformers.AutoModelForCausalLM

    def start(self, prompts: Sequence[Tokens]) -> Steps:
        tokens, real = self._padded(prompts, "left")
        cache = SharedCache(real)
        mask = _with_diagonal(real.unsqueeze(1).expand(-1, real.size(1), -1).tril())
        with self._logits_only_at((slice(None), -1)):
            logits = self._run(tokens, cache.positions, mask, cache=cache)
        cache.length = tokens.size(1)
        return Steps(self, cache, logits)

    def step(self, state: Steps, parents: Tensor, tokens: Tensor) -> Tensor:
        cache, positions = state.cache, state.position.expand_as(tokens).reshape(-1, 1)
        mask = cache.extend(parents, state.position)
        options = {"cache": cache, "slot_positions": cache.positions}
        return self._run(tokens.reshape(-1, 1), positions, mask, **options)

    def logits(self, prompts: Sequence[Tokens], texts: Tensor, real: Tensor) -> Tensor:
        targets = [text[:length] for text, length in zip(texts.tolist(), real.sum(1).tolist())]  # noqa: B905
        tokens, read = self._padded([(*p, *t[:-1]) for p, t in zip(prompts, targets, strict=True)])
        starts = torch.tensor([[len(prompt) - 1] for prompt in prompts], device=self.device)
        with self._logits_only_at(
            read & (torch.arange(read.size(1), device=self.device) >= starts)
        ):
            logits: Tensor = self.model(tokens, use_cache=False).logits
        return logits

    def _run(self, tokens: Tensor, positions: Tensor, mask: Tensor, **options: Any) -> Tensor:
        found = self.model(tokens, attention_mask=mask, position_ids=positions, **options)
        logits: Tensor = found.logits
        return logits


class Masked(DecoderOnly):
    """UniLM's method (Dong et al. 2019) for a model such as BERT.

    The prompt attends to all of itself, and the text to the prompt and its own past. Each next
    token is predicted at a mask token that is put in its place.
    """

    auto = transformers.AutoModelForMaskedLM

    def start(self, prompts: Sequence[Tokens]) -> Steps:
        tokens, real = self._padded([(*prompt, self.opening) for prompt in prompts], "left")
        cache = SharedCache(real)
        cache.visible = pad(cache.visible[..., :-1], (0, 1))
        mask = _with_diagonal(cache.visible.expand(-1, real.size(1), -1))
        with self._logits_only_at((slice(None), -1)):
            state = Steps(self, cache, self._run(tokens, cache.positions, mask, cache=cache))
        state.position = state.position - 1
        return state

    def step(self, state: Steps, parents: Tensor, tokens: Tensor) -> Tensor:
        cache, positions = state.cache, torch.cat([state.position, state.position + 1], dim=1)
        fed = pad(tokens.reshape(-1, 1), (0, 1), value=self.opening)
        mask = cache.extend(parents, positions)
        positions = positions.repeat_interleave(tokens.size(1), dim=0)
        with self._logits_only_at((slice(None), -1)):
            return self._run(fed, positions, mask, cache=cache, slot_positions=cache.positions)

    def logits(self, prompts: Sequence[Tokens], texts: Tensor, real: Tensor) -> Tensor:
        """Append a mask for each target token, to predict all in one pass (Bao et al. 2020)."""
        tokens, read = self._padded(prompts)
        turns = torch.arange(1, texts.size(1) + 1, device=self.device)
        places = read.sum(dim=1, keepdim=True) - 1 + turns
        # A token sees the prompt, whose turn is 0, and the text before its own turn.
        turn = pad(torch.cat([turns, turns]), (read.size(1), 0))
        seen = torch.cat([read, real, torch.zeros_like(real)], dim=1).unsqueeze(1)
        mask = _with_diagonal(seen & (turn < turn.clamp(min=1).unsqueeze(1)))
        positions = torch.cat([read.cumsum(dim=1) - 1, places * real, places * real], dim=1)
        fed = torch.cat([tokens, texts, torch.full_like(texts, self.opening)], dim=1)
        with self._logits_only_at(pad(real, (fed.size(1) - real.size(1), 0))):
            return self._run(fed, positions, mask)

    def _run(self, tokens: Tensor, positions: Tensor, mask: Tensor, **options: Any) -> Tensor:
        # Models like RoBERTa number positions from their padding token's id plus one.
        first = getattr(self.model.base_model.embeddings, "padding_idx", -1) + 1
        types = torch.zeros_like(tokens)
        return super()._run(tokens, positions + first, mask, token_type_ids=types, **options)


def family_of(config: Any) -> type[Network]:
    if config.is_encoder_decoder:
        family: type[Network] = EncoderDecoder
    elif type(config) in Masked.auto._model_mapping and not getattr(config, "is_decoder", False):
        family = Masked
    else:
        family = DecoderOnly
    if type(config) not in family.auto._model_mapping:
        raise Refused(f"{config.model_type} models do not write text")
    return family


def _as_linear(layer: Conv1D) -> nn.Linear:
    """GPT-2's `Conv1D` is a linear layer with transposed weights."""
    linear = nn.Linear(layer.nx, layer.nf, device="meta")
    linear.weight, linear.bias = nn.Parameter(layer.weight.T.contiguous()), layer.bias
    return linear


def _with_diagonal(mask: Tensor) -> Tensor:
    """From [rows, n, n] to [rows, 1, n, n]. Padding that attended to nothing would be NaN."""
    return (mask | torch.eye(mask.size(1), dtype=torch.bool, device=mask.device)).unsqueeze(1)
