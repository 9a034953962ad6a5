"""A model behind an OpenAI-compatible server, which gives whole texts and no scores."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from raygen.decoding.choice import seed_of
from raygen.decoding.texts import Candidate, NBest, Search, Source
from raygen.speakers.replies import Choice
from raygen.speakers.server import Message
from raygen.speakers.traffic import Chat, Traffic

_SEEDS = 1 << 30  # some servers read a seed as a signed 32-bit number
# Servers tokenise a message with the chat template around it, so a cell could end its own turn.
# The tokenizer is unknown here; these begin the control tokens of the common model families.
_CONTROL = re.compile(
    r"<(?=[|\uff5c]|/?s>|(?:start|end)_of_turn>)|\[(?=/?(?:INST|SYSTEM_PROMPT)\])"
)


@dataclass(frozen=True)
class EndpointSpeaker:
    """A source's input is a tuple of one string: the user's last message."""

    traffic: Traffic
    opening: Sequence[Message]  # the same for all rows, and first, so that a server can cache it
    candidates: int
    seed: int

    def generate(self, sources: Sequence[Source], search: Search) -> list[NBest]:
        chats = [self._chat(source, search.attempt) for source in sources]
        return list(map(_nbest, sources, self.traffic.ask(chats)))

    def sample(self, sources: Sequence[Source], count: int) -> list[list[Sequence[Hashable]]]:
        raise NotImplementedError("consensus needs tokens, so it is refused for an endpoint")

    def _chat(self, source: Source, attempt: int) -> Chat:
        messages = [
            {"role": each["role"], "content": _CONTROL.sub(r"\g<0> ", each["content"])}
            for each in (*self.opening, {"role": "user", "content": source.input[0]})
        ]
        return Chat(messages, self.candidates, seed_of(self.seed, (source.input, attempt)) % _SEEDS)


def _nbest(source: Source, choices: Sequence[Choice]) -> NBest:
    distinct: dict[str, Candidate] = {}
    for choice in choices:
        limits = (choice.problem,) if choice.problem else ()
        distinct.setdefault(choice.text, Candidate(source, choice.text, limits=limits))
    return list(distinct.values())
