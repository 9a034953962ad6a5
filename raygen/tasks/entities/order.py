"""The checker of entity lists: does a text have each entity once, in the list's order?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from raygen.decoding.texts import Candidate, Task, Verdict
from raygen.models.list_decoder import Entity
from raygen.tasks.entities.codec import Codec
from raygen.tasks.entities.lists import Named


def differences(listed: Sequence[str], said: Sequence[str]) -> list[str]:
    """Empty if the two are the same."""
    if listed == said:
        return []
    faults = {"missing": Counter(listed) - Counter(said), "added": Counter(said) - Counter(listed)}
    lines = [f"{kind}: {', '.join(names)}" for kind, names in faults.items() if names]
    return lines or ["the entities are out of order"]


@dataclass(frozen=True)
class OrderChecker:
    """For the baselines, which may say any mention. The search holds other speakers to the list."""

    codec: Codec

    def check(self, task: Task, candidates: Sequence[Candidate]) -> list[Verdict]:
        verdicts = []
        for each in candidates:
            listed = each.source.input
            said = [
                self.codec.encode([piece])[0] if isinstance(piece, Named) else listed[piece]
                for piece in each.words
                if not isinstance(piece, str)
            ]
            verdicts.append(Verdict(differences(list(map(_name, listed)), list(map(_name, said)))))
        return verdicts


def _name(entity: Entity) -> str:
    """A mention that the model does not know is told from others by where the list first has it."""
    return f"mention {entity.mention}" if entity.mention else f"entity {entity.first_place}"
