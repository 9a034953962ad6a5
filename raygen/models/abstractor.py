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

from raygen.decoding.interfaces import Prediction, Tokens, by_parent
from raygen.models.linear import Linear, linear
from raygen.models.recurrent import BothWays, lstm_step
from raygen.models.shape import END, UNKNOWN, TextShape, padded, shifted

_LOG_ZERO = -1e4  # stands in for a log-probability of -inf, which would make gradients NaN


class _Memory(NamedTuple):
    tokens: Tensor  # [inputs, length], -1 for padding
    states: Tensor  # [inputs, length, width]
    keys: Tensor  # [inputs, length, width]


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
        readout, gate, attention = (each[real] for each in self.attend(memory, states))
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
        memory = _Memory(tokens.masked_fill(~real, -1), states, self.key(states))
        return memory, self.first(mean).tanh().chunk(2, dim=2)

    def feed(self, memory: _Memory, tokens: Tensor) -> Tensor:
        """Each word's embedding, and the encoder's state where the input has it (Gu et al. 2016).

        This selective read tracks the position in a run of rare words, which share one embedding.
        """
        matches = _matches(memory, tokens).to(memory.states.dtype)
        read = (matches / matches.sum(dim=2, keepdim=True).clamp(min=1)) @ memory.states
        return torch.cat([self._embed(tokens), read], dim=2)

    def attend(self, memory: _Memory, states: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The readout, the log-odds of generating over copying, and the log-attention."""
        energies = states @ memory.keys.transpose(1, 2)  # [inputs, n, length]
        attention = energies.masked_fill(memory.tokens.unsqueeze(1) < 0, -torch.inf).log_softmax(2)
        both = torch.cat([states, attention.exp() @ memory.states], dim=2)
        readout = self.readout(self.dropout(both))
        return readout[..., 1:].tanh(), readout[..., 0], attention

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
        self._weight = pad(model.output.weight, (0, 0, 0, rare))
        self._bias = pad(model.output.bias, (0, rare), value=-torch.inf)

    def predict(self) -> Prediction:
        model, memory = self._model, self._memory
        step_input = model.feed(memory, self._tokens)
        self._recurrent = lstm_step(model.decoder, step_input, *self._recurrent)
        readout, gate, attention = model.attend(memory, self._recurrent[0])
        logprobs = linear(readout, self._weight, self._bias).log_softmax(dim=2)
        logprobs += logsigmoid(gate).unsqueeze(2)

        # Every position of a repeated word scatters the same total. Padding is END, with no mass.
        sources = memory.tokens.clamp(min=END)
        same_word = (sources.unsqueeze(2) == sources.unsqueeze(1)).to(attention.dtype)
        copied = (attention.exp() @ same_word).log() + logsigmoid(-gate).unsqueeze(2)
        sources = sources.unsqueeze(1).expand_as(copied)
        logprobs.scatter_(2, sources, torch.logaddexp(logprobs.gather(2, sources), copied))
        return Prediction(logprobs, logprobs)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        self._recurrent = tuple(by_parent(each, parents) for each in self._recurrent)
        self._tokens = tokens

    def keep(self, inputs: Tensor) -> None:
        self._memory = _Memory(*(values[inputs] for values in self._memory))
        self._recurrent = tuple(each[inputs] for each in self._recurrent)
        self._tokens = self._tokens[inputs]
