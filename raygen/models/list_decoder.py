"""What the speakers of entity lists share (Dong et al. 2021): a BiGRU over the entities, and a
GRU decoder that attends to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from raygen.decoding.interfaces import Prediction, by_parent
from raygen.models.linear import Linear
from raygen.models.recurrent import gru_step
from raygen.models.shape import END, UNKNOWN, shifted

ENTITY = UNKNOWN + 1  # the token that stands for the list's next entity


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
    own: Tensor  # what the subclass keeps of each entity, [inputs, entities, any]


class ListDecoder(nn.Module):
    """Below, `n` is a text's length in training, and the number of beams in a search."""

    end_token = END

    def __init__(self, config: ListShape, fed_width: int) -> None:
        super().__init__()
        self.config = config
        width, tokens = config.width, config.vocabulary + config.spoken_mentions
        self.features = nn.ModuleList(nn.Embedding(count, width) for count in config.features)
        self.encoder = nn.GRU(2 * width, max(width // 2, 1), batch_first=True, bidirectional=True)
        self.project = Linear(2 * self.encoder.hidden_size, width)
        self.decoder = nn.GRU(fed_width, width, batch_first=True)
        self.query = Linear(width, width, bias=False) if config.attention else None
        self.combine = Linear((1 + config.attention) * width, width)
        self.output = Linear(width, tokens)  # tied to the input embeddings
        for table in (*self.features.parameters(), self.output.weight):
            nn.init.normal_(table, std=width**-0.5)

    def keep_of(self, entities: Tensor, vectors: Tensor, states: Tensor) -> Tensor:
        """The subclass's own vector for each entity, which is stored as `Memory.own`."""
        raise NotImplementedError

    def feed(self, memory: Memory, tokens: Tensor, placed: Tensor) -> Tensor:
        """The decoder's input after `tokens`, with `placed` entities emitted; [inputs, n, fed]."""
        raise NotImplementedError

    def predict(self, memory: Memory, states: Tensor, placed: Tensor) -> Tensor:
        """The next token's log-probabilities, [inputs, n, tokens]."""
        raise NotImplementedError

    def start(self, inputs: Sequence[Entities]) -> "_State":
        return _State(self, *self.encode(inputs))

    def encode(self, inputs: Sequence[Entities]) -> tuple[Memory, Tensor]:
        """What the decoder attends to, and its first state [inputs, width]."""
        lengths = torch.tensor([len(entities) + 1 for entities in inputs])
        longest, device = int(lengths.max()), self.output.weight.device
        rows = [[*entities, *[Entity()] * (longest - len(entities))] for entities in inputs]
        entities = torch.tensor(rows, device=device)
        real = (torch.arange(longest) < lengths.unsqueeze(1)).to(device)

        kind, *of_mention = (table(entities[..., at]) for at, table in enumerate(self.features))
        mention = torch.stack(of_mention).sum(dim=0)
        vectors = self.dropout(self.scale * torch.cat([mention, kind], dim=2))
        packed = pack_padded_sequence(vectors, lengths, batch_first=True, enforce_sorted=False)
        both_ways, last = self.encoder(packed)
        states = self.project(pad_packed_sequence(both_ways, batch_first=True)[0])
        first = self.project(last.transpose(0, 1).flatten(1)).tanh()
        return Memory(entities, real, states, self.keep_of(entities, vectors, states)), first

    @property
    def scale(self) -> float:
        """The factor for input embeddings, which start small because they are output weights."""
        return float(self.config.width**0.5) / 2

    def dropout(self, values: Tensor) -> Tensor:
        """Variational dropout: one mask for all steps of a text, which also saves random draws."""
        shape = (len(values), 1, values.size(2)) if values.dim() == 3 else values.shape
        return values * nn.functional.dropout(
            values.new_ones(shape), self.config.dropout, self.training
        )

    def embed(self, tokens: Tensor) -> Tensor:
        return nn.functional.embedding(tokens, self.output.weight)

    def run(self, memory: Memory, first: Tensor, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The decoder's state before each of `tokens`, and how many entities it has emitted."""
        fed = shifted(tokens)
        placed = (fed == ENTITY).cumsum(dim=1)
        states, _ = self.decoder(self.dropout(self.feed(memory, fed, placed)), first.unsqueeze(0))
        return states, placed

    def attend(self, memory: Memory, states: Tensor) -> Tensor:
        """The readout before its tanh, [inputs, n, width]."""
        if self.query is not None:
            energies = self.query(states) @ memory.states.transpose(1, 2)
            attention = energies.masked_fill(~memory.real.unsqueeze(1), -torch.inf).softmax(dim=2)
            states = torch.cat([states, attention @ memory.states], dim=2)
        readout: Tensor = self.combine(self.dropout(states))
        return readout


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

    def predict(self) -> Prediction:
        fed = self._model.feed(self._memory, self._tokens, self._placed)
        self._hidden = gru_step(self._model.decoder, fed, self._hidden)
        logprobs = self._model.predict(self._memory, self._hidden, self._placed)
        return Prediction(logprobs, logprobs)

    def advance(self, parents: Tensor, tokens: Tensor) -> None:
        self._hidden, self._tokens = by_parent(self._hidden, parents), tokens
        self._placed = self._placed.gather(1, parents) + (tokens == ENTITY)

    def keep(self, inputs: Tensor) -> None:
        self._memory = Memory(*(values[inputs] for values in self._memory))
        self._hidden = self._hidden[inputs]
        self._tokens, self._placed = self._tokens[inputs], self._placed[inputs]
