"""The check of a text against its record: is every fact stated, and nothing else claimed?"""

from collections.abc import Iterable, Sequence

from raygen.checkers import rules
from raygen.checkers.asking import Asking, answer, together
from raygen.checkers.claims import restates, unsupported_words
from raygen.checkers.entailment import Entailment
from raygen.checkers.facts import Stating, find
from raygen.checkers.reading import Reading
from raygen.checkers.record import Case, Fact
from raygen.checkers.swaps import swapped_names
from raygen.checkers.verdict import NUMBER, REPETITION, Findings, Span
from raygen.checkers.wording import Wording
from raygen.errors import BadRow
from raygen.text.markup import Visible, read_markup
from raygen.text.words import split

MAX_WORDS = 2000
_MAX_CHARACTERS = 100_000  # with the markup


def require_checkable(text: str) -> None:
    """Raises `BadRow`."""
    if not text.strip():
        raise BadRow("there is no text to check")
    if len(text) > _MAX_CHARACTERS:
        raise BadRow(f"the text is longer than {_MAX_CHARACTERS:,} characters")
    if len(split(read_markup(text).text)) > MAX_WORDS:
        raise BadRow(f"the text is longer than {MAX_WORDS:,} words")


def check(entailment: Entailment, cases: Sequence[Case]) -> list[Findings]:
    return answer(entailment, [_check(case) for case in cases])


def _check(case: Case) -> Asking[Findings]:
    record, shown = case.record, read_markup(case.text)
    reading = Reading(record, shown.text)
    wording = Wording(reading, case.hints)
    statings = yield from _statings(reading, wording)
    doubted = [clause for clause in reading.clauses if wording.claims_in(clause)]
    words = yield from together(
        [
            unsupported_words(reading, wording, each, _paraphrased(statings, each))
            for each in doubted
        ]
    )
    claims = [clause for clause, own in zip(doubted, words, strict=True) if own]
    stray = rules.stray_numbers(reading, wording)
    faulty = [at for own in words for at in own] + stray
    places = [_claim(reading, clause, faulty) for clause in reading.clauses]
    places += [
        reading.trimmed(clause)
        for stating in statings.values()
        if stating.status == "wrong"
        for clause in stating.clauses
    ]

    wrong = [fact.column for fact, each in statings.items() if each.status == "wrong"]
    missing = [f.column for f, each in statings.items() if each.status == "missing" and f.required]
    said = {reading.terms[at].stem for clause in claims for at in clause}
    added = [name for name in record.empty if said & Fact(name, "").column_stems]
    added += [NUMBER] * bool(stray) + [REPETITION] * rules.repeats_a_fact(reading, wording)
    return Findings(
        missing=tuple(name for name in dict.fromkeys(missing) if name not in wrong),
        wrong=tuple(dict.fromkeys(wrong)),
        added=tuple(added),
        unsupported=_spans(case.text, shown, (reading.extent(each) for each in places if each)),
    )


def _statings(reading: Reading, wording: Wording) -> Asking[dict[Fact, Stating]]:
    """What the text does with each fact that it must state, or repeats."""
    record = reading.record
    facts = [fact for fact in record.facts if fact.required or reading.mentions_of(fact)]
    found = yield from together([find(reading, wording, fact) for fact in facts])
    statings = dict(zip(facts, found, strict=True))
    for fact, stating in statings.items():
        for clause in stating.hinted:
            if (
                yield from restates(reading, wording, clause, _paraphrased(statings, clause), fact)
            ):
                statings[fact] = Stating("stated", (clause,))
    if record.subject and record.subject.required and not reading.mentions_of(record.subject):
        statings[record.subject] = Stating("missing")
    untrusted = [each for each in reading.sentences if not wording.is_trusted(each)]
    swapped = yield from swapped_names(reading, untrusted)
    for fact, where in [
        *swapped,
        *rules.misstated_quantities(reading, wording),
        *rules.extended_names(reading, wording),
    ]:
        statings[fact] = Stating("wrong", (reading.clause_at(where.start),))
    return statings


def _paraphrased(statings: dict[Fact, Stating], clause: range) -> list[Fact]:
    return [f for f, each in statings.items() if each.status == "stated" and clause in each.clauses]


def _claim(reading: Reading, clause: range, faulty: Sequence[int]) -> range:
    """All of a clause with a faulty word, unless it states a fact too."""
    own = [at for at in faulty if at in clause]
    if own and reading.facts_in(clause):
        return range(min(own), max(own) + 1)
    return reading.trimmed(clause) if own else range(0)


def _spans(text: str, shown: Visible, extents: Iterable[tuple[int, int]]) -> tuple[Span, ...]:
    """In the text with its markup, in order, and with those that overlap joined."""
    spans: list[Span] = []
    for start, end in sorted(shown.original(*extent) for extent in extents):
        if spans and start < spans[-1].end:
            last = spans.pop()
            start, end = last.start, max(last.end, end)
        spans.append(Span(start, end, text[start:end]))
    return tuple(spans)
