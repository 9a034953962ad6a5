"""What the speakers of entity lists share (Dong et al. 2021): a BiGRU over the entities, and a
GRU decoder that attends to it.

The decoder has two forms. Luong's attends after the GRU, by a dot product. Bahdanau's, which is the
paper's, attends additively before the GRU, and feeds it the context.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from raygen.decoding.interfaces import Prediction, by_parent, kept_rows
from raygen.models.linear import Linear
from raygen.models.recurrent import Cell, gru_cell, gru_run, tanh
from raygen.models.shape import END, UNKNOWN, shifted

ENTITY = UNKNOWN + 1  # the token that stands for the list's next entity

_MAXOUT_PIECES = 2


class Entity(NamedTuple):
    """One entity as ids, where 0 is none or unknown. Mentions are numbered commonest first."""

    type: int = 0
    mention: int = 0
    first_word: int = 0
    last_word: int = 0
    size: int = 0  # in words
    familiarity: int = 0  # whether the mention, or its last word, is earlier in the list
    first_place: int = 0  # the index of the mention's first occurrence in the list


Entities = tuple[Entity, ...]
TYPE, MENTION, FIRST_PLACE = 0, 1, 6  # indices of these fields in `Entity`


@dataclass(frozen=True)
class ListShape:
    features: list[int]  # how many ids each of the leading fields of `Entity` has
    vocabulary: int
    width: int
    dropout: float = 0.0
    attention: bool = True
    decoder: str = "luong"  # or "bahdanau"
    # The readout. Without it, Luong's decoder has a tanh, which saturates and so learns slowly.
    maxout: bool = False
    # For the baselines.
    spoken_mentions: int = 0  # how many mentions are also output tokens, after the vocabulary
    copying: bool = False
    # For InjType.
    look_ahead: bool = False
    mention_weight: float = 0.0
    nlu_weight: float = 0.0


class Memory(NamedTuple):
    """The encoded lists. Each ends with an untyped entity, which is "next" after the last one."""

    entities: Tensor  # [inputs, entities, fields]
    real: Tensor  # [inputs, entities]
    states: Tensor  # [inputs, entities, width]
    keys: Tensor  # of additive attention, [inputs, entities, width or 0]
    own: Tensor  # what the subclass keeps of each entity, [inputs, entities, any]


class Decoded(NamedTuple):
    """The decoder's steps, each [inputs, n, size]."""

    fed: Tensor
    states: Tensor
    contexts: Tensor  # of size 0 without attention


class ListDecoder(nn.Module):
    """Below, `n` is a text's length in training, and the number of beams in a search."""

    end_token = END

    def __init__(self, config: ListShape, fed_width: int, read_width: int = 0) -> None:
        """The widths are those of `feed` and `selective_read`."""
        super().__init__()
        self.config = config
        self.is_bahdanau = config.decoder == "bahdanau"
        self.has_maxout = config.maxout or self.is_bahdanau
        width, tokens = config.width, config.vocabulary + config.spoken_mentions
        self.features = nn.ModuleList(nn.Embedding(count, width) for count in config.features)
        self.encoder = nn.GRU(2 * width, max(width // 2, 1), batch_first=True, bidirectional=True)
        self.project = Linear(2 * self.encoder.hidden_size, width)
        context = config.attention * width
        gru_inputs = fed_width + self.is_bahdanau * (context + read_width)
        self.decoder = nn.GRU(gru_inputs, width, batch_first=True)
        self.query = Linear(width, width, bias=False) if config.attention else None
        self.key = None
        if self.is_bahdanau and config.attention:
            self.key, self.energy = Linear(width, width), nn.Linear(width, 1, bias=False)
        if self.has_maxout:
            self.combine = Linear(fed_width + width + context, _MAXOUT_PIECES * width)
        else:
            self.combine = Linear(width + context, width)
        self.output = Linear(width, tokens)  # tied to the input embeddings
        for table in (*self.features.parameters(), self.output.weight):
            nn.init.normal_(table, std=width**-0.5)

    def keep_of(self, entities: Tensor, vectors: Tensor, states: Tensor) -> Tensor:
        """The subclass's own vector for each entity, which is stored as `Memory.own`."""
        raise NotImplementedError

    def feed(self, memory: Memory, tokens: Tensor, placed: Tensor) -> Tensor:
        """The decoder's input after `tokens`, with `placed` entities emitted; [inputs, n, fed]."""
        raise NotImplementedError

    def selective_read(self, memory: Memory, tokens: Tensor, hidden: Tensor) -> Tensor:
        """What else Bahdanau's GRU is fed, after the state `hidden` has emitted `tokens`."""
        return hidden[..., :0]

    def predict(self, memory: Memory, decoded: Decoded, placed: Tensor) -> Tensor:
        """The next token's log-probabilities, [inputs, n, tokens]."""
        raise NotImplementedError

    def start(self, inputs: Sequence[Entities]) -> "_State":
        return _State(self, *self.encode(inputs))

    def encode(self, inputs: Sequence[Entities]) -> tuple[Memory, Tensor]:
        """What the decoder attends to, and its first state [inputs, width]."""
        lengths = torch.tensor([len(entities) + 1 for entities in inputs])
        entities = padded_entities(inputs, self.output.weight.device)
        real = (torch.arange(entities.size(1)) < lengths.unsqueeze(1)).to(entities.device)

        kind, *of_mention = (table(entities[..., at]) for at, table in enumerate(self.features))
        mention = torch.stack(of_mention).sum(dim=0)
        vectors = self.dropout(self.scale * torch.cat([mention, kind], dim=2))
        packed = pack_padded_sequence(vectors, lengths, batch_first=True, enforce_sorted=False)
        both_ways, last = self.encoder(packed)
        states = self.project(pad_packed_sequence(both_ways, batch_first=True)[0])
        first = self.project(last.transpose(0, 1).flatten(1)).tanh()
        keys = states[..., :0] if self.key is None else self.key(states)
        return Memory(entities, real, states, keys, self.keep_of(entities, vectors, states)), first

    @property
    def scale(self) -> float:
        """The factor for input embeddings, which start small because they are output weights."""
        return float(self.config.width**0.5) / 2

    def dropout(self, values: Tensor) -> Tensor:
        """Variational dropout: one mask for all steps of a text, which also saves random draws."""
        if not self.training:
            return values
        shape = (len(values), 1, values.size(2)) if values.dim() == 3 else values.shape
        return values * nn.functional.dropout(values.new_ones(shape), self.config.dropout)

    def embed(self, tokens: Tensor) -> Tensor:
        return nn.functional.embedding(tokens, self.output.weight)

    def run(self, memory: Memory, first: Tensor, tokens: Tensor) -> tuple[Decoded, Tensor]:
        """The decoder's step before each of `tokens`, and how many entities it has emitted."""
        said = shifted(tokens)
        placed = (said == ENTITY).cumsum(dim=1)
        fed = self.dropout(self.feed(memory, said, placed))
        if not self.is_bahdanau:  # the GRU's inputs are all known, so one call takes every step
            states = gru_run(self.decoder, fed, first)
            return Decoded(fed, states, self._attend(memory, states)), placed
        cell, hidden, steps = gru_cell(self.decoder), first.unsqueeze(1), []
        for each in zip(said.split(1, dim=1), fed.split(1, dim=1), strict=True):
            steps.append(self.step(cell, memory, *each, hidden))
            hidden = steps[-1].states
        return Decoded(*(torch.cat(each, dim=1) for each in zip(*steps, strict=True))), placed

    def step(
        self, cell: Cell, memory: Memory, tokens: Tensor, fed: Tensor, hidden: Tensor
    ) -> Decoded:
        """The step after the state `hidden` has emitted `tokens`, for which `feed` gave `fed`."""
        if not self.is_bahdanau:
            hidden = cell(fed, hidden)
            return Decoded(fed, hidden, self._attend(memory, hidden))
        context = self._attend(memory, hidden)
        joined = torch.cat([fed, context, self.selective_read(memory, tokens, hidden)], dim=2)
        return Decoded(fed, cell(joined, hidden), context)

    def read_out(self, decoded: Decoded, guide: Tensor | float = 0.0) -> Tensor:
        """The output layer's input, [inputs, n, width]. `guide` is added before any tanh."""
        joined = torch.cat(decoded if self.has_maxout else decoded[1:], dim=2)
        readout: Tensor = self.combine(self.dropout(joined))
        if self.has_maxout:
            return self.dropout(readout.unflatten(2, (_MAXOUT_PIECES, -1)).amax(dim=2) + guide)
        return self.dropout(tanh(readout + guide))

    def _attend(self, memory: Memory, states: Tensor) -> Tensor:
        """The context of each state."""
        if self.query is None:
            return states[..., :0]
        queries = self.query(states)
        if self.key is None:
            energies = queries @ memory.states.transpose(1, 2)
        else:
            energies = self.energy(tanh(memory.keys.unsqueeze(1) + queries.unsqueeze(2))).squeeze(3)
        attention = energies.where(memory.real.unsqueeze(1), -torch.inf).softmax(dim=2)
        context: Tensor = attention @ memory.states
        return context


def padded_entities(lists: Sequence[Entities], device: torch.device) -> Tensor:
    """[lists, entities, fields], in which at least one untyped entity follows each list."""
    lengths = torch.tensor([len(entities) for entities in lists]).unsqueeze(1)
    listed = torch.arange(int(lengths.max()) + 1) < lengths
    fields = np.fromiter(chain.from_iterable(chain.from_iterable(lists)), np.int64)
    entities = lengths.new_zeros(*listed.shape, len(Entity._fields))
    entities[listed] = torch.from_numpy(fields).view(-1, len(Entity._fields))
    return entities.to(device)


def at_entity(values: Tensor, places: Tensor) -> Tensor:
    """Gather from `values` [inputs, entities, size] at the list indices `places` [inputs, n]."""
    return by_parent(values, places.clamp(0, values.size(1) - 1))


class _State:
    def __init__(self, model: ListDecoder, memory: Memory, first: Tensor) -> None:
        self._model = model
        self._memory = memory
        self._hidden = first.unsqueeze(1)  # [inputs, beams, width]
        self._tokens = torch.full((len(first), 1), END, device=first.device)
        self._placed = torch.zeros_like(self._tokens)

    @torch.no_grad()
    def predict(self) -> Prediction:
        model, memory = self._model, self._memory
        fed = model.feed(memory, self._tokens, self._placed)
        decoded = model.step(gru_cell(model.decoder), memory, self._tokens, fed, self._hidden)
        self._hidden = decoded.states
        logprobs = model.predict(memory, decoded, self._placed)
        return Prediction(logprobs, logprobs)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        self._hidden, self._tokens = by_parent(self._hidden, parents), tokens
        self._placed = self._placed.gather(1, parents) + (tokens == ENTITY)

    def keep(self, inputs: Tensor) -> None:
        self._memory = Memory(*kept_rows(self._memory, inputs))
        self._hidden = self._hidden[inputs]
        self._tokens, self._placed = self._tokens[inputs], self._placed[inputs]
