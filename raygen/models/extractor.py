"""The extractor (Chen and Bansal 2018): a convolution over each sentence, a BiLSTM over the
document, and a pointer that picks sentences until it picks the stop action.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, pad
from torch.nn.utils.rnn import pad_sequence

from raygen.decoding.interfaces import by_parent
from raygen.models.linear import Linear, linear
from raygen.models.recurrent import BothWays, lstm_step, tanh
from raygen.models.shape import END, TextShape

STOP = 0  # the action; sentence `i` is action `i + 1`

_WINDOWS = (3, 4, 5)
_RUN = 4  # windows that are pooled together before they are pooled by sentence

Pick = Callable[[int, Tensor], Tensor]  # (step, log-probabilities [documents, actions]) -> actions


class Document(NamedTuple):
    words: Tensor  # the word ids of all its sentences, concatenated
    lengths: Tensor  # [sentences]


class Episodes(NamedTuple):
    """The pointer's choices for a batch. Each field is [documents, steps]."""

    actions: Tensor
    logprobs: Tensor
    values: Tensor  # the critic's estimates
    taken: Tensor  # False after the stop

    def extracts(self) -> list[list[int]]:
        actions = self.actions.masked_fill(~self.taken, STOP).tolist()
        return [[action - 1 for action in row if action != STOP] for row in actions]


class _AdditiveAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.key = Linear(2 * width, width, bias=False)
        self.query = Linear(width, width)
        self.energy = nn.Linear(width, 1, bias=False)

    def forward(self, keys: Tensor, state: Tensor) -> Tensor:
        energies: Tensor = self.energy(tanh(keys + self.query(state))).squeeze(2)
        return energies


class Extractor(nn.Module):
    kind = "extractor"
    reach: Tensor

    def __init__(self, config: TextShape) -> None:
        super().__init__()
        self.config = config
        width, narrow = config.width, max(config.width // 2, 1)
        filters = max(width * 100 // 256, 1)
        self.words = nn.Embedding(config.vocabulary, narrow)
        nn.init.normal_(self.words.weight, std=0.1)
        # All filters are one matrix over the widest window; `reach` masks each to its own width.
        self.filters = Linear(max(_WINDOWS) * narrow, len(_WINDOWS) * filters)
        sizes = narrow * torch.tensor(_WINDOWS).repeat_interleave(filters).unsqueeze(1)
        reach = torch.arange(self.filters.in_features) < sizes
        self.register_buffer("reach", reach, persistent=False)
        self.encoder = BothWays(self.filters.out_features, width)
        self.stop = nn.Parameter(torch.zeros(1, 1, 2 * width))
        self.pointer = nn.LSTM(2 * width, width)
        self.glimpse, self.choice = _AdditiveAttention(width), _AdditiveAttention(width)
        self.critic = nn.Sequential(Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))
        self.dropout = nn.Dropout(config.dropout)

    def loss(self, inputs: Sequence[Document], labels: Sequence[Sequence[int]]) -> Tensor:
        """The summed negative log-likelihood of the labelled sentences, and then of the stop."""
        wanted = pad_sequence([torch.tensor([*each, -1]) + 1 for each in labels])
        episodes = self.point(inputs, lambda step, scores: wanted[step].to(scores.device))
        return -episodes.logprobs[episodes.taken].sum()

    @torch.inference_mode()
    def extract(self, inputs: Sequence[Document], count: int | None = None) -> list[list[int]]:
        """Each document's picked sentences, in order: `count` of them, or until the model stops."""

        def pick(step: int, scores: Tensor) -> Tensor:
            if count is not None:
                scores[:, STOP] = torch.inf if step == count else torch.finfo().min
            return scores.argmax(dim=1)

        return self.point(inputs, pick).extracts()

    def point(self, inputs: Sequence[Document], pick: Pick) -> Episodes:
        """Run the pointer network. It picks at least one sentence, and none twice."""
        memory, real = self._encode(inputs)
        glimpse_keys, keys = self.glimpse.key(memory), self.choice.key(memory)
        hidden = cell = torch.zeros_like(keys[:, :1])
        fed, active, banned = torch.zeros_like(memory[:, :1]), real[:, 0], ~real
        numbers = torch.arange(real.size(1), device=real.device)
        steps: list[tuple[Tensor, ...]] = []
        while active.any():
            hidden, cell = lstm_step(self.pointer, fed, hidden, cell)
            attention = self.glimpse(glimpse_keys, hidden).masked_fill(~real, -torch.inf).softmax(1)
            glimpse = attention.unsqueeze(1) @ glimpse_keys
            banned[:, STOP] = not steps
            energies = self.choice(keys, glimpse + hidden).masked_fill(banned, -torch.inf)
            logprobs = energies.float().log_softmax(dim=1)
            actions = pick(len(steps), logprobs.detach().clone()).unsqueeze(1)
            values = self.critic(torch.cat([hidden, glimpse], dim=2)).flatten()
            steps.append((actions[:, 0], logprobs.gather(1, actions)[:, 0], values, active))
            active, banned = active & (actions[:, 0] != STOP), banned | (numbers == actions)
            fed = by_parent(memory, actions)
        return Episodes(*(torch.stack(each, dim=1) for each in zip(*steps, strict=True)))

    def _encode(self, inputs: Sequence[Document]) -> tuple[Tensor, Tensor]:
        """A state for each action, [documents, actions, 2 * width], and the mask of actions."""
        words, lengths = (torch.cat(each).long() for each in zip(*inputs, strict=True))
        counts = [len(document.lengths) for document in inputs]
        real = (torch.arange(max(counts)) < torch.tensor(counts).unsqueeze(1)).to(self.stop.device)
        vectors = self.dropout(self._sentences(words.to(real.device), lengths.to(real.device)))
        sentences = vectors.new_zeros(*real.shape, vectors.size(1)).index_put((real,), vectors)
        states = self.dropout(self.encoder(sentences, real))
        memory = torch.cat([self.stop.expand(len(inputs), -1, -1), states], dim=1)
        return memory, pad(real, (1, 0), value=True)

    def _sentences(self, words: Tensor, lengths: Tensor) -> Tensor:
        """Max-pooled convolutions, [sentences, filters], without padding to one length."""
        runs = (lengths + _RUN - 1) // _RUN
        owners = torch.repeat_interleave(runs * _RUN)  # each window's sentence
        ends = lengths.cumsum(dim=0)[owners]
        skipped = ((runs * _RUN - lengths).cumsum(dim=0) - (runs * _RUN - lengths))[owners]
        # The last window is repeated to fill its run, which does not change the maximum.
        starts = (torch.arange(len(owners), device=words.device) - skipped).minimum(ends - 1)
        places = starts.unsqueeze(1) + torch.arange(max(_WINDOWS), device=words.device)
        windows = words[places.clamp(max=len(words) - 1)].masked_fill(places >= ends[:, None], END)

        weight, bias = self.filters.weight * self.reach, self.filters.bias
        responses = linear(self.words(windows).flatten(1), weight, bias)  # [windows, filters]
        peaks = max_pool2d(responses[None, :, None].permute(0, 3, 1, 2), (_RUN, 1))[0, :, :, 0].T
        # Taking the maximum with a start of zero applies the ReLU.
        start = peaks.new_zeros(len(lengths), peaks.size(1))
        return start.scatter_reduce(0, owners[::_RUN, None].expand_as(peaks), peaks, "amax")
