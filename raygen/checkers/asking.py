"""Run checks that query an entailment model concurrently, so that their queries share batches.

A check is a generator: it yields the pairs that it wants judged, and is sent their judgements. It
can therefore make a second query only when the first was inconclusive.
"""

from collections.abc import Generator, Sequence
from itertools import islice
from typing import TypeVar

from raygen.checkers.entailment import Entailment, Judgement, Pair

T = TypeVar("T")

Asking = Generator[list[Pair], list[Judgement], T]


def together(checks: Sequence[Asking[T]]) -> Asking[list[T]]:
    """The result of each check, with the questions of all of them asked at once."""
    results: dict[int, T] = {}
    questions: dict[int, list[Pair]] = {}

    def advance(at: int, answers: list[Judgement] | None) -> None:
        try:
            questions[at] = next(checks[at]) if answers is None else checks[at].send(answers)
        except StopIteration as stop:
            questions.pop(at, None)
            results[at] = stop.value

    for at in range(len(checks)):
        advance(at, None)
    while questions:
        answers = iter((yield [pair for pairs in questions.values() for pair in pairs]))
        for at, pairs in list(questions.items()):
            advance(at, list(islice(answers, len(pairs))))
    return [results[at] for at in range(len(checks))]


def run_checks(entailment: Entailment, checks: Sequence[Asking[T]]) -> list[T]:
    everything = together(checks)
    try:
        pairs = next(everything)
        while True:
            pairs = everything.send(entailment.judge(pairs))
    except StopIteration as stop:
        return list(stop.value)
