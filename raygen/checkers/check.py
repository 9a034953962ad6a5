"""The check of a text against its row: is every fact stated, and nothing else claimed?"""

from collections.abc import Iterable, Sequence
from itertools import chain

from raygen.checkers import rules
from raygen.checkers.annotation import AnnotatedText
from raygen.checkers.asking import Asking, run_checks, together
from raygen.checkers.claims import restates, unsupported_words
from raygen.checkers.entailment import Entailment
from raygen.checkers.facts import FactStatus, find
from raygen.checkers.parsing import ParsedText
from raygen.checkers.row import Case, Fact
from raygen.checkers.swaps import swapped_names
from raygen.checkers.terms import content
from raygen.checkers.verdict import NUMBER, REPETITION, Findings, Span
from raygen.errors import BadRow
from raygen.text.markup import Visible, read_markup
from raygen.text.words import split

# The cost of a check grows with the text's length, so a longer text is refused.
_MAX_WORDS = 2000
_MAX_CHARACTERS = 100_000  # markup included


def require_checkable(text: str) -> None:
    """Raises `BadRow`."""
    if not text.strip():
        raise BadRow("there is no text to check")
    if len(text) > _MAX_CHARACTERS:
        raise BadRow(f"the text is longer than {_MAX_CHARACTERS:,} characters")
    # A word has at least one character, so most texts need not be split to know.
    if len(text) > _MAX_WORDS and len(split(read_markup(text).text)) > _MAX_WORDS:
        raise BadRow(f"the text is longer than {_MAX_WORDS:,} words")


def check(entailment: Entailment, cases: Sequence[Case]) -> list[Findings]:
    return run_checks(entailment, [_check(case) for case in cases])


def _check(case: Case) -> Asking[Findings]:
    row, shown = case.row, read_markup(case.text)
    parsed = AnnotatedText(row, shown.text, case.hints)
    statuses = yield from _statuses(parsed)
    doubted = [clause for clause in parsed.clauses if parsed.claims_in(clause)]
    words = yield from together(
        [unsupported_words(parsed, each, _paraphrased(parsed, statuses, each)) for each in doubted]
    )
    claims = [clause for clause, own in zip(doubted, words, strict=True) if own]
    stray = rules.stray_numbers(parsed)
    faulty = [at for own in words for at in own] + stray
    places = [_claim(parsed, clause, faulty) for clause in parsed.clauses]
    wrong = {fact: each.clauses for fact, each in statuses.items() if each.status == "wrong"}
    places += [parsed.trimmed(clause) for clauses in wrong.values() for clause in clauses]

    misstated = tuple(dict.fromkeys(fact.column for fact in wrong))
    missing = [f.column for f, each in statuses.items() if each.status == "missing" and f.required]
    said = {parsed.terms[at].stem for clause in claims for at in clause}
    added = [name for name in row.empty if said & Fact(name, "").column_stems]
    added += [NUMBER] * bool(stray) + [REPETITION] * rules.repeats_a_fact(parsed)
    return Findings(
        missing=tuple(name for name in dict.fromkeys(missing) if name not in misstated),
        wrong=misstated,
        added=tuple(added),
        unsupported=_spans(case.text, shown, (parsed.extent(each) for each in places if each)),
    )


def _statuses(parsed: AnnotatedText) -> Asking[dict[Fact, FactStatus]]:
    """The status of each fact that the text must state, and of any other that it repeats."""
    row = parsed.row
    facts = [fact for fact in row.facts if fact.required or parsed.mentions_of(fact)]
    found = yield from together([find(parsed, fact) for fact in facts])
    statuses = dict(zip(facts, found, strict=True))
    for fact, each in statuses.items():
        for clause in each.hinted:
            if (yield from restates(parsed, clause, _paraphrased(parsed, statuses, clause), fact)):
                statuses[fact] = FactStatus("stated", (clause,))
    if row.subject and row.subject.required and not parsed.mentions_of(row.subject):
        statuses[row.subject] = FactStatus("missing")
    untrusted = [each for each in parsed.sentences if not parsed.is_trusted(each)]
    swapped = yield from swapped_names(parsed, untrusted)
    for fact, where in chain(swapped, rules.misstated_quantities(parsed), rules.long_names(parsed)):
        statuses[fact] = FactStatus("wrong", (parsed.clause_at(where.start),))
    return statuses


def _paraphrased(parsed: ParsedText, statuses: dict[Fact, FactStatus], clause: range) -> list[Fact]:
    """The facts that the clause states in words of its own, which are therefore no new claims.

    A colour that is only a part of a repeated title is stated, but accounts for no other word.
    """
    repeated = {parsed.terms[at].stem for at in clause if at in parsed.mentioned}

    def is_inside_a_value(fact: Fact) -> bool:
        own = {term.stem for term in content(fact.core)}
        return fact.answer is None and bool(own) and own <= repeated

    return [
        fact
        for fact, each in statuses.items()
        if each.status == "stated" and clause in each.clauses and not is_inside_a_value(fact)
    ]


def _claim(parsed: ParsedText, clause: range, faulty: Sequence[int]) -> range:
    """The span to report: the whole clause, or only its faulty words if it also states a fact."""
    own = [at for at in faulty if at in clause]
    if own and parsed.facts_in(clause):
        return range(min(own), max(own) + 1)
    return parsed.trimmed(clause) if own else range(0)


def _spans(text: str, shown: Visible, extents: Iterable[tuple[int, int]]) -> tuple[Span, ...]:
    """The extents as sorted spans of the text with its markup. Overlapping spans are merged."""
    spans: list[Span] = []
    for start, end in sorted(shown.original(*extent) for extent in extents):
        if spans and start < spans[-1].end:
            last = spans.pop()
            start, end = last.start, max(last.end, end)
        spans.append(Span(start, end, text[start:end]))
    return tuple(spans)
