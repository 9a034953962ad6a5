"""How much of the training texts their rows support, and what the rest most often claims."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence

from pydantic import BaseModel

from raygen.checkers.entailment import Entailment
from raygen.checkers.topics import topics
from raygen.tasks.records.grounding.claims import Clause
from raygen.tasks.records.grounding.trust import Trust

SUPPORT_FILE = "support.json"  # in the result of a step that cut the texts

_CLASSIFIED = 150  # of the commonest unsupported clauses; each costs calls of the entailment model
_SHOWN = 8
_EXAMPLES = 3
_NUMBER = re.compile(r"\d")


class Unsupported(BaseModel):
    """Claims of one kind, or one claim whose kind is not known."""

    topic: str | None
    share: float  # of the texts. It is a lower bound, since rare claims are not classified
    examples: list[str]

    def __str__(self) -> str:
        examples = ", ".join(f"“{each}”" for each in self.examples)
        if self.topic is None:
            return f"{self.share:.0%} of texts say {examples}, which no column supports"
        return f"{self.share:.0%} of texts name {self.topic} that no column has: {examples}"


class Support(BaseModel):
    share: float  # of the texts' words, which are in clauses that their row supports
    claims: list[Unsupported]  # the commonest first

    def __str__(self) -> str:
        return f"The table supports {self.share:.0%} of the words in its texts; the rest is cut."


def measure_support(
    texts: Sequence[tuple[Collection[str], Sequence[Clause]]],
    supports: Callable[[Clause], bool],
    trust: Trust,
    entailment: Entailment,
) -> Support:
    """Each text comes with the words in its row's cells, those that only support claims too."""
    words = supported = 0
    owners: defaultdict[tuple[str, ...], set[int]] = defaultdict(set)  # the texts with each claim
    spellings: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for number, (cells, clauses) in enumerate(texts):
        for clause in clauses:
            size = len(clause.text.split())
            words += size
            rest = [word for word in trust.untrusted(clause) if word not in cells]
            if supports(clause) or not (rest or clause.foreign):
                supported += size
            elif rest:
                claim = tuple(dict.fromkeys("0" if _NUMBER.search(w) else w for w in rest))
                owners[claim].add(number)
                spellings[claim][clause.text] += 1

    common = sorted(owners, key=lambda claim: (-len(owners[claim]), claim))[:_CLASSIFIED]
    common = [claim for claim in common if len(owners[claim]) > 1]
    examples = [spellings[claim].most_common(1)[0][0] for claim in common]
    groups: dict[str, Unsupported] = {}
    members: defaultdict[str, set[int]] = defaultdict(set)
    for claim, example, topic in zip(common, examples, topics(entailment, examples), strict=True):
        name = topic or example
        group = groups.setdefault(name, Unsupported(topic=topic, share=0, examples=[]))
        members[name] |= owners[claim]
        group.share = len(members[name]) / len(texts)
        group.examples = list(dict.fromkeys([*group.examples, example]))[:_EXAMPLES]
    claims = sorted(groups.values(), key=lambda each: -each.share)[:_SHOWN]
    return Support(
        share=supported / max(words, 1), claims=[each for each in claims if each.share >= 0.005]
    )
