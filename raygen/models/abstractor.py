"""The abstractor (Chen and Bansal 2018): an attentive LSTM that rewrites a sentence, with copying.

Trained in reverse, it is the listener. Tokens from `vocabulary` on are rare words, which can only
be copied. The caller gives a rare word the same id in a sentence, its rewriting and its distractor.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, logsigmoid, pad

from raygen.decoding.interfaces import Prediction, Tokens, by_parent, kept_rows
from raygen.models.linear import Linear, linear
from raygen.models.recurrent import BothWays, lstm_step, tanh
from raygen.models.shape import END, UNKNOWN, TextShape, padded, shifted

_LOG_ZERO = -1e4  # stands in for a log-probability of -inf, which would make gradients NaN
_ROUNDED_SCORES = 32  # so that batches share a shape, for which oneDNN compiles its kernels once


class _Memory(NamedTuple):
    tokens: Tensor  # [inputs, length], -1 for padding
    states: Tensor  # [inputs, length, width]
    keys: Tensor  # [inputs, length, width]
    padding: Tensor  # -inf there and 0 elsewhere, [inputs, 1, length]


class Abstractor(nn.Module):
    """Below, `n` is a text's length in training, and the number of beams in a search."""

    kind = "abstractor"
    end_token = END

    def __init__(self, config: TextShape) -> None:
        super().__init__()
        self.config = config
        width, narrow = config.width, max(config.width // 2, 1)
        self.output = Linear(narrow, config.vocabulary)  # tied to the input embeddings
        nn.init.normal_(self.output.weight, std=narrow**-0.5)
        self.encoder = BothWays(narrow, width)
        self.project = Linear(2 * width, width)
        self.first = Linear(width, 2 * width)
        self.key = Linear(width, width, bias=False)
        self.decoder = nn.LSTM(narrow + width, width, batch_first=True)
        self.readout = Linear(2 * width, narrow + 1)  # the extra unit is the copy gate
        self.dropout = nn.Dropout(config.dropout)

    def score(self, inputs: Sequence[Tokens], texts: Sequence[Tokens]) -> Tensor:
        """log p(text | input) for each pair, [pairs]."""
        memory, first = self.encode(inputs)
        tokens, real = padded(texts, memory.tokens.device)
        states, _ = self.decoder(
            self.feed(memory, shifted(tokens)),
            [each.transpose(0, 1).contiguous() for each in first],
        )
        readout, gate, energies, _ = (each[real] for each in self.attend(memory, states))
        attention = energies.log_softmax(dim=1)
        matches, tokens = _matches(memory, tokens)[real], tokens[real]
        generated = -self.output.losses(readout, self._known(tokens))
        # A rare word that cannot be copied gets only a share of the unknown word's probability.
        vocabulary = self.config.vocabulary
        share = torch.where(matches.any(dim=1), _LOG_ZERO, -math.log(vocabulary))
        generated = generated + logsigmoid(gate) + share * (tokens >= vocabulary)
        copied = attention.masked_fill(~matches, _LOG_ZERO).logsumexp(dim=1) + logsigmoid(-gate)
        each = torch.logaddexp(generated, copied.float())
        return each.new_zeros(real.shape).masked_scatter(real, each).sum(dim=1)

    def loss(self, inputs: Sequence[Tokens], texts: Sequence[Tokens]) -> Tensor:
        return -self.score(inputs, texts).sum()

    def start(self, inputs: Sequence[Tokens]) -> "_State":
        return _State(self, *self.encode(inputs))

    def encode(self, inputs: Sequence[Tokens]) -> tuple[_Memory, tuple[Tensor, ...]]:
        """What the decoder attends to, and its first state and cell, each [inputs, 1, width]."""
        tokens, real = padded(inputs, self.output.weight.device)
        states = self.project(self.encoder(self._embed(tokens), real)) * real.unsqueeze(2)
        mean = states.sum(dim=1, keepdim=True) / real.sum(dim=1)[:, None, None]
        padding = torch.where(real, 0.0, -torch.inf).unsqueeze(1)
        memory = _Memory(tokens.masked_fill(~real, -1), states, self.key(states), padding)
        return memory, self.first(mean).tanh().chunk(2, dim=2)

    def feed(self, memory: _Memory, tokens: Tensor) -> Tensor:
        """Each word's embedding, and the encoder's state where the input has it (Gu et al. 2016).

        This selective read tracks the position in a run of rare words, which share one embedding.
        """
        matches = _matches(memory, tokens).to(memory.states.dtype)
        read = (matches / matches.sum(dim=2, keepdim=True).clamp(min=1)) @ memory.states
        return torch.cat([self._embed(tokens), read], dim=2)

    def attend(self, memory: _Memory, states: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The readout, the log-odds of generating over copying, the energies and their softmax."""
        energies = states @ memory.keys.transpose(1, 2) + memory.padding  # [inputs, n, length]
        attention = energies.softmax(dim=2)
        readout = self.readout(self.dropout(torch.cat([states, attention @ memory.states], dim=2)))
        return tanh(readout[..., 1:]), readout[..., 0], energies, attention

    def _embed(self, tokens: Tensor) -> Tensor:
        vectors = embedding(self._known(tokens), self.output.weight)
        dropped: Tensor = self.dropout(vectors * vectors.size(2) ** 0.5 / 2)
        return dropped

    def _known(self, tokens: Tensor) -> Tensor:
        return tokens.masked_fill(tokens >= self.config.vocabulary, UNKNOWN)


def _matches(memory: _Memory, tokens: Tensor) -> Tensor:
    """Where the input has each of `tokens`, [inputs, n, length]."""
    return tokens.unsqueeze(2) == memory.tokens.unsqueeze(1)


class _State:
    def __init__(self, model: Abstractor, memory: _Memory, first: tuple[Tensor, ...]) -> None:
        self._model = model
        self._memory = memory
        self._recurrent = first
        self._tokens = torch.full_like(memory.tokens[:, :1], END)
        # Rare words get output rows with a bias of -inf, so that no step has to pad its scores.
        rare = max(int(memory.tokens.max()) + 1 - model.config.vocabulary, 0)
        rare += -(model.config.vocabulary + rare) % _ROUNDED_SCORES
        # Stored transposed, or oneDNN would rearrange it at every step.
        self._weight = pad(model.output.weight.T, (0, rare)).contiguous().T
        self._bias = pad(model.output.bias, (0, rare), value=-torch.inf)
        # A word is copied from all the places that have it, whose attention is summed at the first.
        # Padding stands for the sentence's first word, and has no attention to add.
        sources = memory.tokens.where(memory.tokens >= 0, memory.tokens[:, :1])
        firsts = _matches(memory, sources).byte().argmax(dim=2)
        self._copying = [sources.unsqueeze(1), firsts.unsqueeze(1)]

    @torch.no_grad()
    def predict(self) -> Prediction:
        model, memory = self._model, self._memory
        step_input = model.feed(memory, self._tokens)
        self._recurrent = lstm_step(model.decoder, step_input, *self._recurrent)
        readout, gate, _, attention = model.attend(memory, self._recurrent[0])
        logprobs = linear(readout, self._weight, self._bias)
        torch.log_softmax(logprobs, dim=2, out=logprobs).add_(logsigmoid(gate).unsqueeze(2))

        # Every place of a repeated word scatters the same total.
        sources, firsts = (each.expand_as(attention) for each in self._copying)
        totals = torch.zeros_like(attention).scatter_add_(2, firsts, attention).gather(2, firsts)
        copied = totals.log_().add_(logsigmoid(-gate).unsqueeze(2))
        logprobs.scatter_(2, sources, torch.logaddexp(logprobs.gather(2, sources), copied))
        return Prediction(logprobs, logprobs)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        self._recurrent = tuple(by_parent(each, parents) for each in self._recurrent)
        self._tokens = tokens

    def keep(self, inputs: Tensor) -> None:
        self._memory = _Memory(*kept_rows(self._memory, inputs))
        self._copying = kept_rows(self._copying, inputs)
        self._recurrent = tuple(each[inputs] for each in self._recurrent)
        self._tokens = self._tokens[inputs]
