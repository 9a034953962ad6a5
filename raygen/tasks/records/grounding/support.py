"""How much of the training texts their rows support, and what the rest most often claims."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from pydantic import BaseModel

from raygen.checkers.entailment import Entailment
from raygen.checkers.topics import topics
from raygen.tasks.records.grounding.claims import SplitText
from raygen.tasks.records.grounding.trust import Trust
from raygen.tasks.records.table.reading import Examples

SUPPORT_FILE = "support.json"  # in the result of a step that cut the texts

_MAX_CLASSIFIED = 150  # the commonest unsupported claims; each costs calls of the entailment model
_MAX_SHOWN, _MAX_EXAMPLES = 8, 3  # kinds of claim, and examples of each, that fit in a message
_MIN_SHARE = 0.005  # of the texts; a smaller share would be printed as 0%


class Unsupported(BaseModel):
    """The claims on one topic, or one claim whose topic is not known."""

    topic: str | None
    share: float  # of the texts. It is a lower bound, since rare claims are not classified
    examples: list[str]

    def __str__(self) -> str:
        examples = ", ".join(f"“{each}”" for each in self.examples)
        if self.topic is None:
            return f"{self.share:.0%} of texts say {examples}, which no column supports"
        return f"{self.share:.0%} of texts name {self.topic} that no column has: {examples}"


class Support(BaseModel):
    share: float  # of the texts' words that are in supported clauses
    claims: list[Unsupported]  # the commonest first

    def __str__(self) -> str:
        return f"The table supports {self.share:.0%} of the words in its texts; the rest is cut."


def measure_support(
    examples: Examples, texts: Sequence[SplitText], trust: Trust, entailment: Entailment
) -> Support:
    """A word that is in any cell of its row counts as supported, even in an unstated column."""
    words = supported = 0
    owners: defaultdict[tuple[str, ...], set[int]] = defaultdict(set)  # the texts with each claim
    spellings: defaultdict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for number, text in enumerate(texts):
        cells = examples.row_words[frozenset(text.values.items())]
        for clause in text.clauses:
            size = len(clause.text.split())
            words += size
            rest = [word for word in trust.untrusted(clause) if word not in cells]
            if trust.supports(clause, trust.expressed) or not (rest or clause.foreign):
                supported += size
            elif rest:
                claim = tuple(dict.fromkeys("0" if re.search(r"\d", w) else w for w in rest))
                owners[claim].add(number)
                spellings[claim][clause.text] += 1

    common = sorted(owners, key=lambda claim: (-len(owners[claim]), claim))[:_MAX_CLASSIFIED]
    common = [claim for claim in common if len(owners[claim]) > 1]
    quotes = [spellings[claim].most_common(1)[0][0] for claim in common]
    groups: dict[str, Unsupported] = {}
    members: defaultdict[str, set[int]] = defaultdict(set)
    for claim, quote, topic in zip(common, quotes, topics(entailment, quotes), strict=True):
        group = groups.setdefault(topic or quote, Unsupported(topic=topic, share=0, examples=[]))
        members[topic or quote] |= owners[claim]
        group.share = len(members[topic or quote]) / len(texts)
        group.examples = list(dict.fromkeys([*group.examples, quote]))[:_MAX_EXAMPLES]
    claims = sorted((g for g in groups.values() if g.share >= _MIN_SHARE), key=lambda g: -g.share)
    return Support(share=supported / max(words, 1), claims=claims[:_MAX_SHOWN])
