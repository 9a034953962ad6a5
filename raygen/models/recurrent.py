"""Recurrent layers over padded texts, and single steps of them for a search."""

import torch
from torch import Tensor, nn

from raygen.models.linear import linear
from raygen.models.shape import mirrored


class BothWays(nn.Module):
    """A BiLSTM without packing, since packed sequences cannot use torch's fused CPU kernel."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(inputs, width, batch_first=True)
        self.backwards = nn.LSTM(inputs, width, batch_first=True)

    def forward(self, values: Tensor, real: Tensor) -> Tensor:
        backwards = mirrored(self.backwards(mirrored(values, real))[0], real)
        return torch.cat([self.forwards(values)[0], backwards], dim=2)


def lstm_step(layer: nn.LSTM, fed: Tensor, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """The next state and cell, each [inputs, beams, width]."""
    input_weight, weight, input_bias, bias = layer.parameters()
    gates = linear(fed, input_weight, input_bias) + linear(hidden, weight, bias)
    input_gate, forget_gate, new, output_gate = gates.chunk(4, dim=2)
    cell = (forget_gate.sigmoid() * cell).addcmul(input_gate.sigmoid(), tanh(new))
    return output_gate.sigmoid() * tanh(cell), cell


def gru_update(fed: Tensor, own: Tensor, hidden: Tensor) -> Tensor:
    """The next state, from the input's and the state's three gates, each [..., 3 * width]."""
    (fed, fed_new), (own, own_new) = (torch.split(g, 2 * hidden.size(-1), -1) for g in (fed, own))
    reset, update = (fed + own).sigmoid_().chunk(2, dim=-1)
    new = tanh(fed_new.addcmul(reset, own_new))
    return new.lerp(hidden.to(new.dtype), update)


def gru_step(layer: nn.GRU, fed: Tensor, hidden: Tensor) -> Tensor:
    input_weight, weight, input_bias, bias = layer.parameters()
    return gru_update(linear(fed, input_weight, input_bias), linear(hidden, weight, bias), hidden)


def gru_states(layer: nn.GRU, words: Tensor, tokens: Tensor) -> Tensor:
    """The layer's states for `words[tokens]`, with half the matrix products and without MKL."""
    input_weight, weight, input_bias, bias = layer.parameters()
    gates = linear(words, input_weight, input_bias)
    states = [words.new_zeros(len(tokens), weight.size(1))]
    for column in tokens.T:
        own = linear(states[-1], weight, bias)
        states.append(gru_update(gates.index_select(0, column), own, states[-1]))
    return torch.stack(states[1:], dim=1)


def tanh(values: Tensor) -> Tensor:
    """tanh computed from torch's sigmoid, which is several times faster on a CPU."""
    return 2 * (2 * values).sigmoid_() - 1
