"""Does a rewritten sentence say only what its source does?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from raygen.checkers.entailment import Entailment, Pair
from raygen.checkers.terms import terms
from raygen.decoding.texts import Candidate, Task, Verdict

_FOLLOWS = 0.5  # the probability of entailment: more likely than not


@dataclass(frozen=True)
class RewriteChecker:
    """A candidate's faults are those of its sentences that do not follow from its source."""

    entailment: Entailment
    sentences: Callable[[str], list[str]] = lambda text: [text]

    def check(self, task: Task, candidates: Sequence[Candidate]) -> list[Verdict]:
        pairs = [
            [(_premise(task.facts(each.source)), claim) for claim in self.sentences(each.text)]
            for each in candidates
        ]
        supported = iter(are_supported(self.entailment, [pair for own in pairs for pair in own]))
        return [Verdict([claim for _, claim in own if not next(supported)]) for own in pairs]


def _premise(facts: Sequence[tuple[str, str]]) -> str:
    return facts[0][1] if len(facts) == 1 else " ".join(f"{n}: {v}." for n, v in facts if v)


def are_supported(entailment: Entailment, pairs: Sequence[Pair]) -> list[bool]:
    """Whether each source supports its rewrite. The model is asked unless the words decide."""
    plain = {pair: _by_words(*pair) for pair in pairs}
    doubted = [pair for pair, verdict in plain.items() if verdict is None]
    judged = dict(zip(doubted, entailment.judge(doubted), strict=True))
    return [judged[p].entailment >= _FOLLOWS if p in judged else bool(plain[p]) for p in pairs]


def _by_words(source: str, rewrite: str) -> bool | None:
    """True for a full copy, False for a new number, and else None: an excerpt may lose a "not"."""
    had, has = (
        [term for term in terms(text) if term.is_word or term.is_number]
        for text in (source, rewrite)
    )
    if [term.word for term in had] == [term.word for term in has]:
        return True
    digits = {term.word for term in has if term.text[0].isdecimal()}
    return None if digits <= {term.word for term in had} else False
