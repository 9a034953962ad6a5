"""TGen's generator (Dušek and Jurčíček 2016): an LSTM encoder-decoder with attention over the
attribute and value tokens.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from raygen.decoding.interfaces import Prediction, Tokens, by_parent
from raygen.models.linear import Linear
from raygen.models.recurrent import lstm_step
from raygen.models.shape import ABSENT, END, Facts, Shape, padded, shifted


class _Memory(NamedTuple):
    states: Tensor  # [inputs, source, width]
    real: Tensor  # [inputs, source]


class TGenSpeaker(nn.Module):
    kind = "tgen-speaker"
    end_token = END

    def __init__(self, config: Shape) -> None:
        super().__init__()
        self.config = config
        width, slots = config.width, len(config.classes)
        # Source tokens: the end, then the attributes, then every slot's values.
        self._first_value: list[int] = (1 + slots + config.offsets()).tolist()
        self.source = nn.Embedding(1 + slots + sum(config.classes), width)
        self.encoder = nn.LSTM(width, width, batch_first=True)
        self.words = nn.Embedding(config.vocabulary, width)
        self.decoder = nn.LSTM(width, width, batch_first=True)
        self.query = Linear(width, width, bias=False)
        self.combine = Linear(2 * width, width)
        self.output = Linear(width, config.vocabulary)
        self.dropout = nn.Dropout(config.dropout)

    def loss(self, inputs: Sequence[Facts], texts: Sequence[Tokens]) -> Tensor:
        """The summed negative log-likelihood of the texts, end tokens included."""
        memory, summary = self.encode(inputs)
        tokens, real = padded(texts, summary.device)
        first = (summary.unsqueeze(0), torch.zeros_like(summary).unsqueeze(0))
        states, _ = self.decoder(self.dropout(self.words(shifted(tokens))), first)
        readout = self.dropout(self.attend(memory, states)[real])
        return self.output.losses(readout, tokens[real]).sum()

    def start(self, inputs: Sequence[Facts]) -> "_State":
        return _State(self, *self.encode(inputs))

    def encode(self, inputs: Sequence[Facts]) -> tuple[_Memory, Tensor]:
        """What the decoder attends to, and the encoder's last state [inputs, width]."""
        sources = [
            tuple(
                token
                for slot, value in enumerate(facts)
                if value != ABSENT
                for token in (1 + slot, self._first_value[slot] + value)
            )
            for facts in inputs
        ]
        tokens, real = padded(sources, self.source.weight.device)
        states, _ = self.encoder(self.source(tokens))
        return _Memory(states, real), states[range(len(states)), real.sum(dim=1) - 1]

    def attend(self, memory: _Memory, states: Tensor) -> Tensor:
        """Join decoder states [inputs, steps or beams, width] with what they attend to."""
        energies = self.query(states) @ memory.states.transpose(1, 2)
        attention = energies.masked_fill(~memory.real.unsqueeze(1), -torch.inf).softmax(dim=2)
        joined: Tensor = self.combine(torch.cat([states, attention @ memory.states], dim=2))
        return joined.tanh()


class _State:
    def __init__(self, model: TGenSpeaker, memory: _Memory, summary: Tensor) -> None:
        self._model = model
        self._memory = memory
        self._hidden = summary.unsqueeze(1)  # [inputs, beams, width], as is the cell
        self._cell = torch.zeros_like(self._hidden)
        self._tokens = torch.full((len(summary), 1), END, device=summary.device)

    def predict(self) -> Prediction:
        model, fed = self._model, self._model.words(self._tokens)
        self._hidden, self._cell = lstm_step(model.decoder, fed, self._hidden, self._cell)
        logprobs = model.output(model.attend(self._memory, self._hidden)).log_softmax(dim=2)
        return Prediction(logprobs, logprobs)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        self._hidden, self._cell = by_parent(self._hidden, parents), by_parent(self._cell, parents)
        self._tokens = tokens

    def keep(self, inputs: Tensor) -> None:
        self._memory = _Memory(*(values[inputs] for values in self._memory))
        self._hidden, self._cell = self._hidden[inputs], self._cell[inputs]
        self._tokens = self._tokens[inputs]
