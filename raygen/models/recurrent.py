"""Recurrent layers over padded texts, and single steps of them for a search."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from raygen.models.linear import linear
from raygen.models.shape import mirrored
from raygen.models.unrolled import unrolled

Cell = Callable[[Tensor, Tensor], Tensor]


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


def gru_cell(layer: nn.GRU) -> Cell:
    """The layer's step from an input and a state to the next state, for one batch or search."""
    input_weight, weight, input_bias, bias = layer.parameters()
    input_gates, own_gates = unrolled(input_weight, input_bias), unrolled(weight, bias)
    return lambda fed, hidden: gru_update(input_gates(fed), own_gates(hidden), hidden)


def gru_run(layer: nn.GRU, fed: Tensor, first: Tensor | None = None) -> Tensor:
    """The states after each of `fed` [texts, length, inputs], from `first` [texts, width] or 0."""
    if not fed.is_cpu:  # torch has a fused GRU only for GPUs
        states: Tensor = layer(fed, None if first is None else first.unsqueeze(0))[0]
        return states
    input_weight, _, input_bias, _ = layer.parameters()
    gates = linear(fed, input_weight, input_bias)
    return _recur(layer, gates.unbind(dim=1), first)


def gru_states(layer: nn.GRU, words: Tensor, tokens: Tensor) -> Tensor:
    """The states for `words[tokens]`. The input's gates are computed once for each word."""
    input_weight, _, input_bias, _ = layer.parameters()
    gates = linear(words, input_weight, input_bias)
    return _recur(layer, (gates.index_select(0, column) for column in tokens.T), None)


def _recur(layer: nn.GRU, steps: Iterable[Tensor], hidden: Tensor | None) -> Tensor:
    """`steps` has the input's gates for each, [texts, 3 * width]."""
    _, weight, _, bias = layer.parameters()
    own_gates, states = unrolled(weight, bias), []
    for gates in steps:
        hidden = gates.new_zeros(len(gates), layer.hidden_size) if hidden is None else hidden
        hidden = gru_update(gates, own_gates(hidden), hidden)
        states.append(hidden)
    return torch.stack(states, dim=1)


def tanh(values: Tensor) -> Tensor:
    """tanh computed from torch's sigmoid, which is several times faster on a CPU."""
    return 2 * (2 * values).sigmoid_() - 1
