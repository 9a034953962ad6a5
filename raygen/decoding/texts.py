"""What speakers, methods and checkers pass to each other. Importing this needs no torch."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from raygen.decoding.interfaces import Speaker


class Source(NamedTuple):
    """What one segment of a text is written from: a record, an entity list or a sentence."""

    input: Any  # hashable, and in the task's own form; `Task.facts` gives it in words
    distractor: Any = None  # another input, for a method that contrasts the two
    use_fallback: bool = False  # the speaker cannot write this one


class Verdict(NamedTuple):
    faults: Sequence[str] = ()  # any makes the row `unfaithful`
    doubtful: bool = False  # it passes, but another text is to be preferred
    details: Any = None  # for the checker's own task


@dataclass(slots=True, eq=False)
class Candidate:
    """One text for a source. Scores and verdicts are filled in as it goes through the generator."""

    source: Source
    text: str  # with placeholders for the values that are copied in later
    words: Any = None  # the same in the task's own units, if it has any
    tokens: Sequence[Hashable] = ()
    limits: tuple[str, ...] = ()  # that it hit; any makes the row `truncated`
    is_fallback: bool = False  # it was made by rule, so no model has scored it
    by_student: bool = False
    length: int = 1  # in tokens, with the end
    speaker_logprob: float = 0.0
    speaker_score: float = 0.0  # what the search ranked it by
    agreement: float | None = None  # with the consensus, if that was asked for
    listener_logprob: float | None = None
    rescore: float = 0.0  # a method's own score for it
    verdict: Verdict | None = None  # of the task's checker; None until it is checked
    other_faults: Sequence[str] = ()  # by checkers that the user added

    @property
    def faults(self) -> int:
        return len(self.verdict.faults) + len(self.other_faults) if self.verdict else 0

    @property
    def flaws(self) -> tuple[int, bool, bool]:
        """A sort key: faults, then fallback, then doubt. An unchecked candidate seems to pass."""
        return self.faults, self.is_fallback, bool(self.verdict and self.verdict.doubtful)

    @property
    def is_flawless(self) -> bool:
        return not self.limits and not any(self.flaws)


NBest = list[Candidate]
Segments = list[NBest]  # a row's text is one candidate of each, one after the other


@dataclass(frozen=True)
class Search:
    """What the generator asks of a speaker, beyond the options that the speaker was made with."""

    beam_size: int
    best_only: bool = False  # nothing will look at the other candidates
    attempt: int = 0  # the searches before this one; a sampling speaker draws anew for each
    # Turns a stepwise speaker into one of (input, distractor) pairs.
    steer: "Callable[[Speaker[Any]], Speaker[Any]] | None" = None

    @property
    def is_retry(self) -> bool:
        """If so, the speaker may constrain itself more strictly."""
        return self.attempt > 0


class TextSpeaker(Protocol):
    def generate(self, sources: Sequence[Source], search: Search) -> list[NBest]:
        """At least one candidate for each source, the best first, and no text twice."""

    def sample(self, sources: Sequence[Source], count: int) -> list[list[Sequence[Hashable]]]:
        """The tokens of `count` texts for each source, drawn by their probability."""


class Student(Protocol):
    """A cheap speaker that was distilled from the system, and gets the first attempt."""

    def attempt(self, sources: Sequence[Source], search: Search) -> list[NBest]:
        """For each source the texts that the student trusts, if any, the best first."""


class Score(NamedTuple):
    logprob: float
    scaled: float  # to be comparable with the speaker's score; saved values of λ depend on how


class Checker(Protocol):
    def check(self, task: "Task", candidates: Sequence[Candidate]) -> Sequence[Verdict]:
        """One verdict for each candidate."""


class Task:
    """What the generator, methods and checkers see of a task. The defaults suit most tasks."""

    checker: Checker | None = None
    retries = 1  # how many more searches are worth their cost for a source that fails the check
    reranks = False  # whether `combine` looks past the best candidate of each segment

    @property
    def speaker(self) -> TextSpeaker:
        raise NotImplementedError

    @property
    def student(self) -> Student | None:
        return None

    def listener(self, nbests: Sequence[NBest]) -> Sequence[Score]:
        """log L(input | text) for each candidate, in order."""
        raise NotImplementedError

    def second_speaker(self, nbests: Sequence[NBest]) -> Sequence[Score]:
        """log S0(text | input) by another speaker, for each candidate in order."""
        raise NotImplementedError

    def facts(self, source: Source) -> list[tuple[str, str]]:
        """The input as names and values."""
        raise NotImplementedError

    def retry_source(self, failed: NBest) -> Source:
        """What the retry writes from, after these candidates failed the check."""
        return failed[0].source

    def retry_distractor(self, failed: NBest) -> Any:
        """An input for the retry to move away from, after these candidates failed the check."""
        return None

    def fallback(self, source: Source, failed: NBest) -> Candidate | None:
        """A text that is true by construction, for when the speaker has none."""
        return None

    def split(self, failed: NBest) -> list[Source]:
        """Smaller sources that say the same together; none if splitting cannot help."""
        return []

    def combine(
        self, ranked: Segments, score: Callable[[Candidate], float], count: int
    ) -> list[list[Candidate]]:
        """Up to `count` texts, the best first, each with one candidate of every segment."""
        places = range(min(count, max(map(len, ranked))))
        return [[nbest[place % len(nbest)] for nbest in ranked] for place in places]


def candidates_of(nbests: Sequence[NBest]) -> list[Candidate]:
    return [candidate for nbest in nbests for candidate in nbest]
