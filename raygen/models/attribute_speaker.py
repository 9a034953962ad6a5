"""The base speaker S0 (Puzikov and Gurevych 2018): an MLP over attributes, and an attentive GRU."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from raygen.decoding.interfaces import Prediction, Tokens, by_parent, kept_rows
from raygen.models.linear import Linear
from raygen.models.recurrent import gru_update
from raygen.models.shape import END, Facts, Shape, padded, shifted
from raygen.models.unrolled import unrolled


class _Memory(NamedTuple):
    keys: Tensor  # multiplied by 2 for the sigmoid in `step`, [inputs, slots, width]
    # The GRU's input weights are applied to each slot once, and not to the context at every step.
    gates: Tensor  # [inputs, slots, 3 * width]


class AttributeSpeaker(nn.Module):
    kind = "attribute-speaker"
    end_token = END
    offsets: Tensor

    def __init__(self, config: Shape) -> None:
        super().__init__()
        self.config = config
        width, narrow = config.width, max(config.width // 2, 1)
        self.register_buffer("offsets", config.offsets(), persistent=False)
        self.values = nn.Embedding(sum(config.classes), narrow)
        self.encoder = Linear(narrow, width)
        self.words = nn.Embedding(config.vocabulary, narrow)
        self.key = Linear(width, width, bias=False)
        self.energy = nn.Linear(width, 1, bias=False)
        self.word_gates = Linear(narrow, 3 * width)
        self.context_gates = Linear(width, 3 * width, bias=False)
        self.recurrent = Linear(width, 4 * width)  # the attention query and the three gates
        self.output = Linear(width, config.vocabulary)
        self.dropout = nn.Dropout(config.dropout)

    def loss(self, inputs: Sequence[Facts], texts: Sequence[Tokens]) -> Tensor:
        """The summed negative log-likelihood of the texts, end tokens included."""
        tokens, real = padded(texts, self.offsets.device)
        memory, hidden = self.encode(inputs)
        word_gates = self.word_gates(self.dropout(self.words(shifted(tokens))))
        states, recurrent = [], unrolled(self.recurrent.weight, self.recurrent.bias)
        for gates in word_gates.split(1, dim=1):
            hidden = self.step(memory, hidden, recurrent(hidden), gates)
            states.append(hidden)
        return self.output.losses(self.dropout(torch.cat(states, dim=1)[real]), tokens[real]).sum()

    def start(self, inputs: Sequence[Facts]) -> "_State":
        return _State(self, *self.encode(inputs))

    def encode(self, inputs: Sequence[Facts]) -> tuple[_Memory, Tensor]:
        """What the decoder attends to, and its first state [inputs, 1, width]."""
        facts = torch.tensor(inputs, device=self.offsets.device)
        # There are far fewer classes than slots in a batch, so each is encoded once.
        classes = self.encoder(self.values.weight).relu()
        slots, keys, gates = (
            embedding(facts + self.offsets, table)
            for table in (classes, 2 * self.key(classes), self.context_gates(classes))
        )
        # The paper sums the slots. The mean has a scale that does not grow with their number.
        return _Memory(keys, gates), slots.mean(dim=1, keepdim=True)

    def step(self, memory: _Memory, hidden: Tensor, own: Tensor, word_gates: Tensor) -> Tensor:
        """One GRU step from `hidden` [inputs, beams, width], for which `recurrent` gave `own`."""
        width = self.config.width
        query, hidden_gates = own.split([width, 3 * width], dim=2)
        # tanh(x) is 2·sigmoid(2x) - 1, and torch's sigmoid is several times faster on a CPU.
        energies = self.energy(memory.keys.unsqueeze(1).add(query.unsqueeze(2), alpha=2).sigmoid_())
        attention = (2 * energies.squeeze(3)).softmax(dim=2)  # [inputs, beams, slots]
        return gru_update(word_gates.baddbmm(attention, memory.gates), hidden_gates, hidden)


class _State:
    def __init__(self, model: AttributeSpeaker, memory: _Memory, hidden: Tensor) -> None:
        self._model = model
        self._memory = memory
        self._hidden = hidden
        self._tokens = torch.full((len(hidden), 1), END, device=hidden.device)
        self._word_gates = model.word_gates(model.words.weight)  # [vocabulary, 3 * width]

    def predict(self) -> Prediction:
        word_gates = embedding(self._tokens, self._word_gates)
        own = self._model.recurrent(self._hidden)
        self._hidden = self._model.step(self._memory, self._hidden, own, word_gates)
        logprobs = self._model.output(self._hidden).log_softmax(dim=2)
        return Prediction(logprobs, logprobs)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        self._hidden, self._tokens = by_parent(self._hidden, parents), tokens

    def keep(self, inputs: Tensor) -> None:
        self._memory = _Memory(*kept_rows(self._memory, inputs))
        self._hidden, self._tokens = self._hidden[inputs], self._tokens[inputs]
