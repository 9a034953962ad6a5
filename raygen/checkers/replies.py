"""Is a language model's reply a text about its row, with every fact and nothing else?"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from raygen.checkers.check import require_checkable
from raygen.checkers.row import Case, Row
from raygen.checkers.statements import column_words
from raygen.checkers.verdict import NUMBER, REPETITION, Findings, Span
from raygen.decoding.texts import Candidate, Task, Verdict
from raygen.errors import BadRow

Judge = Callable[[Sequence[Case]], Sequence[Findings]]

# The entailment model rejects most remarks and refusals, in any language, as unsupported claims.
# These patterns make sure of the common English ones, and spare the model's time.
_REFUSAL = re.compile(
    r"\b(?:as an ai\b|i(?:['’]m| am) (?:sorry|unable|not able)|i apologi[sz]e"
    r"|i (?:can['’]?t|cannot|won['’]t|will not) (?:help|assist|write|provide|fulfil|comply|creat))",
    re.IGNORECASE,
)
_REMARK = re.compile(
    r"\A\W*(?:sure|certainly|of course|okay|ok|absolutely|got it)[,!.][^\n:.]*[:.]?"
    r"|\bhere(?:['’]s| is| are| you go)\b[^\n:.]*(?::|\b(?:text|description|version)\b)"
    r"|\A\W*(?:product )?(?:text|description|answer|output|response)\W{0,3}:"
    r"|\b(?:let me know|i hope th(?:is|at)|would you like me)\b[^\n]*"
    r"|^\W*note:[^\n]*|</?think>|```",
    re.IGNORECASE | re.MULTILINE,
)


class Assessment(NamedTuple):
    """The `details` of a verdict."""

    findings: Findings
    unusable: str | None = None  # why the reply is no text at all


@dataclass(frozen=True)
class ReplyChecker:
    """A source's input has its `row`. Each fault is a sentence that tells the model what to fix."""

    judge: Judge
    wants_sentences: bool  # if not, the user's own prompt may have asked for a list

    def check(self, task: Task, candidates: Sequence[Candidate]) -> list[Verdict]:
        reasons = list(map(_why_unusable, candidates))
        cases = [
            Case(each.source.input.row, each.text)
            for each, reason in zip(candidates, reasons, strict=True)
            if not reason
        ]
        found = iter(self.judge(cases))
        return [
            _unusable(each.source.input.row, reason) if reason else self._verdict(each, next(found))
            for each, reason in zip(candidates, reasons, strict=True)
        ]

    def _verdict(self, candidate: Candidate, findings: Findings) -> Verdict:
        row, text = candidate.source.input.row, candidate.text
        remarks = _found(_REMARK, text, row)
        listed = _found(_labels(row), text, row) if self.wants_sentences else []
        claims = [
            span
            for span in findings.unsupported
            if not any(span.start < each.end and each.start < span.end for each in remarks + listed)
        ]
        faults = [f"State {_fact(row, name)}." for name in findings.missing]
        faults += [f"State {_fact(row, name)}, and no other value." for name in findings.wrong]
        faults += map(_about_addition, findings.added)
        faults += [f'Do not say "{" ".join(span.text.split())}".' for span in claims]
        faults += ["Give only the text, with no remark before or after it."] * len(remarks)
        faults += ["Write sentences, and not a list."] * len(listed)
        findings = findings._replace(unsupported=tuple(sorted(claims + remarks + listed)))
        return Verdict(faults, doubtful=bool(candidate.limits), details=Assessment(findings))


def _why_unusable(candidate: Candidate) -> str | None:
    if not candidate.text:
        return "; ".join(candidate.limits) or "the model wrote nothing"
    if _found(_REFUSAL, candidate.text, candidate.source.input.row):
        return f"the model refused: {candidate.text}"
    try:
        require_checkable(candidate.text)
    except BadRow as error:
        return str(error)
    return None


def _unusable(row: Row, reason: str) -> Verdict:
    """With more faults than a text is likely to have, so that any text is preferred."""
    faults = ["Write the text, and nothing else."] * (100 + len(row.everything))
    return Verdict(faults, details=Assessment(Findings(), reason))


def _found(pattern: re.Pattern[str], text: str, row: Row) -> list[Span]:
    """The matches, but for those that begin in one of the row's values, such as a book's title."""
    values = [
        range(*place.span())
        for fact in row.everything
        for place in re.finditer(rf"(?<!\w){re.escape(fact.value)}(?!\w)", text, re.IGNORECASE)
    ]
    return [
        Span(*match.span(), match[0])
        for match in pattern.finditer(text)
        if not any(_first_letter(match) in value for value in values)
    ]


def _first_letter(match: re.Match[str]) -> int:
    return match.start() + next((at for at, char in enumerate(match[0]) if char.isalnum()), 0)


def _labels(row: Row) -> re.Pattern[str]:
    """A fact that is copied as the prompt lists it: true, but no sentence."""
    labels = (
        rf"{re.escape(column_words(fact.column))}[\"'*]*\s*[:=\[][\s\"'*]*{re.escape(fact.value)}"
        for fact in row.everything
    )
    return re.compile("|".join(labels), re.IGNORECASE)


def _fact(row: Row, column: str) -> str:
    values = ", ".join(fact.value for fact in row.everything if fact.column == column)
    return f"the {column_words(column)} ({values})"


def _about_addition(name: str) -> str:
    special = {NUMBER: "Use no number that is not given.", REPETITION: "State each fact once."}
    return special.get(name, f"Say nothing about the {column_words(name)}.")
