"""The one loop from sources to texts: generate, check, retry, score and select.

`search` runs the speaker and the scoring models, and does not depend on λ. `select` only ranks
and checks, so tuning can try many values of λ on one search.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, islice
from typing import TYPE_CHECKING, Any

from raygen.decoding.consensus import Consensus
from raygen.decoding.distractor import Contrasting
from raygen.decoding.options import MAX_BEAM_SIZE, SearchOptions
from raygen.decoding.texts import (
    Candidate,
    Checker,
    NBest,
    Search,
    Segments,
    Source,
    Student,
    Task,
    Verdict,
    candidates_of,
)

if TYPE_CHECKING:
    from raygen.methods.base import Method

_STUDENT_BEAMS = (1, 4)  # even its second attempt costs a small part of the full system's
_RETRY_WIDENING = 3  # times the beam
_MIN_RETRY_BEAM = 24  # so that a greedy system's retry has candidates to choose from
_LEAST_SHARE = 0.05  # of the likeliest wording's probability, for another to be used in its place
_BEAMS_PER_SAMPLE = 2  # some samples fail the check, or spell the same text


@dataclass(slots=True)
class Text:
    """One text for a row, before the row's own values are filled in."""

    segments: list[Candidate]
    scores: list[float]  # the method's, for each segment
    details: Any = None  # what the task works out once for all the rows that share it


def likely(texts: Sequence[Text]) -> list[Text]:
    """The first text, and those of the others that are likely enough to stand in for it."""
    logprobs = [sum(each.speaker_logprob for each in text.segments) for text in texts]
    floor = logprobs[0] + math.log(_LEAST_SHARE)
    return [text for text, logprob in zip(texts, logprobs, strict=True) if logprob >= floor]


@dataclass(frozen=True)
class Generator:
    task: Task
    method: "Method"
    options: SearchOptions
    other_checkers: Sequence[Checker] = ()  # besides the task's own

    def search(self, rows: Sequence[Sequence[Source]]) -> list[Segments]:
        """The scored candidates for each row's sources."""
        # Rows share the segments that they have in common. Sharing whole rows is left to the
        # caller's cache, which a user can turn off.
        keyed = [
            [(each, at if len(row) == 1 else None) for each in row] for at, row in enumerate(rows)
        ]
        distinct = list(dict.fromkeys(key for keys in keyed for key in keys))
        spoken = [key for key in distinct if not key[0].use_fallback]
        found = dict(zip(spoken, self._search([source for source, _ in spoken]), strict=True))
        found |= {key: [self._with_fallback(key[0], [])] for key in distinct if key not in found}
        return [[nbest for key in keys for nbest in found[key]] for keys in keyed]

    def select(self, rows: Sequence[Segments], wanted: int = 1) -> list[list[Text]]:
        """Up to `wanted` texts for each row, the best first."""
        chosen = self._best(rows, wanted, self.task.combine)
        return [
            [Text(segments, list(map(self.method.score, segments))) for segments in texts]
            for texts in chosen
        ]

    def _search(self, sources: Sequence[Source]) -> list[Segments]:
        """A cascade: the full system writes only for the sources that the student fails on."""
        passed = self._by_student(self.task.student, sources) if self.task.student else {}
        found = iter(self._full_search([s for at, s in enumerate(sources) if at not in passed]))
        return [[[passed[at]]] if at in passed else next(found) for at in range(len(sources))]

    def _by_student(self, student: Student, sources: Sequence[Source]) -> dict[int, Candidate]:
        """The student's flawless texts, by the place of their source."""
        passed: dict[int, Candidate] = {}
        for attempt, beam_size in enumerate(_STUDENT_BEAMS):
            left = [at for at in range(len(sources)) if at not in passed]
            search = Search(beam_size, attempt=attempt)
            nbests = student.attempt([sources[at] for at in left], search)
            self._check(candidates_of(nbests))
            for at, nbest in zip(left, nbests, strict=True):
                if best := next((each for each in nbest if each.is_flawless), None):
                    passed[at] = best
        self.method.rescore(self.task, [[each] for each in passed.values()])
        return passed

    def _full_search(self, sources: Sequence[Source]) -> list[Segments]:
        if not sources:
            return []
        task, options, search = self.task, self.options, self._first_search()
        nbests = task.speaker.generate(sources, search)
        for attempt in range(1, task.retries + 1) if options.rejects_faults else ():
            failed = [nbests[at] for at in self._short_of(nbests, options.sampled or 1)]
            self._retry(failed, replace(search, attempt=attempt))
        self.method.rescore(task, nbests)
        if options.consensus:
            samples = task.speaker.sample(sources, options.consensus)
            for nbest, consensus in zip(nbests, map(Consensus, samples), strict=True):
                for candidate in nbest:
                    candidate.agreement = consensus.agreement(candidate.tokens)
        found = [[nbest] for nbest in nbests]
        if options.rejects_faults:
            self._rescue(found)
        return found

    def _first_search(self) -> Search:
        options, method = self.options, self.method
        least = _BEAMS_PER_SAMPLE * options.sampled if options.sampled else options.wanted
        reranks = method.reranks or self.task.reranks or options.rejects_faults or options.consensus
        return Search(
            beam_size=max(options.beam_size, least),
            best_only=not reranks and least == 1,
            steer=method.steer if method.contrasts else None,
        )

    def _retry(self, failed: Sequence[NBest], search: Search) -> None:
        """Add the candidates of a wider search, against new distractors if the task gives any."""
        wider = min(max(_RETRY_WIDENING * search.beam_size, _MIN_RETRY_BEAM), MAX_BEAM_SIZE)
        search = replace(search, beam_size=wider)
        sources, penalty = list(map(self.task.retry_source, failed)), self.options.length_penalty
        if any(distractors := list(map(self.task.retry_distractor, failed))):
            sources = list(map(Source, (source.input for source in sources), distractors))
            search = replace(search, steer=lambda speaker: Contrasting(speaker, 1.0, "uniform"))
        for nbest, more in zip(failed, self.task.speaker.generate(sources, search), strict=True):
            known = {candidate.text for candidate in nbest}
            for new in more:
                new.source = nbest[0].source
                if any(distractors):  # they only steer the search, and have no say in the ranking
                    new.speaker_score = new.speaker_logprob / new.length**penalty
            nbest += [new for new in more if new.text not in known]

    def _rescue(self, found: list[Segments]) -> None:
        """Where no candidate is flawless, offer the task's fallback, and try smaller sources."""
        parts: dict[int, list[Source]] = {}
        for at in self._short_of([nbest for [nbest] in found], 1):
            [nbest] = found[at]
            if smaller := self.task.split(nbest):
                parts[at] = smaller
            if all(candidate.faults for candidate in nbest):
                found[at] = [self._with_fallback(nbest[0].source, nbest)]
        for at, segments in zip(parts, self.search(list(parts.values())), strict=True):
            found[at] = min(found[at], segments, key=_total_flaws)

    def _with_fallback(self, source: Source, failed: NBest) -> NBest:
        fallback = self.task.fallback(source, failed)
        return [*failed, fallback] if fallback else failed

    def _short_of(self, nbests: Sequence[NBest], wanted: int) -> list[int]:
        """The lists with too few flawless candidates. All of theirs are then checked."""
        best = self._best([[nbest] for nbest in nbests], wanted, partial(Task.combine, self.task))
        flawless = (sum(not any(each.flaws) for [each] in texts) for texts in best)
        return [at for at, number in enumerate(flawless) if number < wanted]

    def _best(
        self, rows: Sequence[Segments], wanted: int, combine: Callable[..., list[list[Candidate]]]
    ) -> list[list[list[Candidate]]]:
        """Choose texts and check them, until all that are chosen have been checked.

        Most candidates are never chosen, and so cost no check.
        """
        chosen: list[list[list[Candidate]]] = [[] for _ in rows]
        pending: Sequence[int] = range(len(rows))
        for attempt in count():
            unchecked: dict[int, list[Candidate]] = {}
            for at in pending:
                ranked = list(map(self._ranked, rows[at]))
                chosen[at] = combine(ranked, self.method.score, wanted)
                # Each failure checks further down the list, to need fewer and larger batches.
                unchecked[at] = _to_check(ranked, chosen[at], ahead=attempt**2)
            self._check(list(dict.fromkeys(c for own in unchecked.values() for c in own)))
            pending = [at for at, own in unchecked.items() if any(any(c.flaws) for c in own)]
            if not pending or not (self.options.rejects_faults or self.options.sampled):
                break
        return chosen

    def _ranked(self, nbest: NBest) -> NBest:
        ranked = sorted(nbest, key=self.method.score, reverse=True)
        if self.options.rejects_faults:
            ranked.sort(key=lambda candidate: candidate.flaws)
        if self.options.sampled:
            ranked = [candidate for candidate in ranked if not candidate.faults] or ranked[:1]
        if self.options.variety:
            # A model with few wordings would otherwise make up the number with broken ones.
            floor = max(each.speaker_logprob for each in ranked) + math.log(_LEAST_SHARE)
            sound = (each for each in ranked if each.flaws <= ranked[0].flaws)
            ranked = [each for each in sound if each.speaker_logprob >= floor] or ranked[:1]
        return ranked

    def _check(self, candidates: Sequence[Candidate]) -> None:
        if not candidates:
            return
        task, passes = self.task, [Verdict()] * len(candidates)
        own = task.checker.check(task, candidates) if task.checker else passes
        others = [checker.check(task, candidates) for checker in self.other_checkers]
        for candidate, verdict, *rest in zip(candidates, own, *others, strict=True):
            candidate.verdict = verdict._replace(doubtful=any(v.doubtful for v in (verdict, *rest)))
            candidate.other_faults = [fault for each in rest for fault in each.faults]


def _total_flaws(segments: Segments) -> tuple[int, int, int]:
    """A sort key: the faults, the tokens of fallbacks, and the doubts."""
    best = [min(nbest, key=lambda candidate: candidate.flaws) for nbest in segments]
    faults, _, doubts = map(sum, zip(*(each.flaws for each in best), strict=True))
    return faults, sum(len(each.tokens) for each in best if each.is_fallback), doubts


def _to_check(ranked: Segments, texts: Sequence[list[Candidate]], ahead: int) -> list[Candidate]:
    """The chosen candidates that lack a verdict, and the next few of the same segments."""
    found: list[Candidate] = []
    for nbest, chosen in zip(ranked, zip(*texts, strict=True), strict=True):
        if unchecked := [candidate for candidate in chosen if candidate.verdict is None]:
            found += [*unchecked, *islice((c for c in nbest if c.verdict is None), ahead)]
    return found
