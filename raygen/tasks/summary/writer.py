"""A system of a summary model, as the bulk path uses it."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import pyarrow as pa

from raygen.checkers.entailment import Entailment, download, pin
from raygen.checkers.rewrites import are_supported
from raygen.checkers.verdict import UNSUPPORTED, Span
from raygen.config import System
from raygen.decoding.batches import by_beams, in_batches
from raygen.errors import BadRow, Refused
from raygen.storage.tables import as_text, find_column, holds_codes, require_text
from raygen.tasks.parts import Parts
from raygen.tasks.summary.codec import Codec
from raygen.tasks.summary.rewriter import Pool, Rewriter, Rewriting, choose
from raygen.tasks.summary.sentences import MAX_SENTENCES, MAX_WORDS, detokenised, sentences, words
from raygen.tasks.summary.voices import voice_of
from raygen.tasks.treebank import is_tokenised
from raygen.tasks.writer import SCORES, ColumnMapping, Outcome, Request, candidates_field

log = logging.getLogger(__name__)

DOCUMENT = "document"
UNCHECKED = "data.grounded is false: the claims of summaries are not checked"

_SOURCE = pa.struct([("index", pa.int32()), ("text", pa.string())])
_SOURCES = pa.field("source_sentences", pa.list_(_SOURCE))
_LEAD = 3  # sentences, without an extractor
_MAX_CHARACTERS = 200_000  # far more than the extractor reads, and quick to split
_BEAMS_LIKE_A_DOCUMENT = 40  # in the memory that it takes


class Draft(NamedTuple):
    extract: list[int]
    summaries: list[list[Rewriting]]  # the best first; none without a speaker
    unsupported: frozenset[tuple[int, str]] | None = None  # each rewrite with its source's index


class SummaryWriter:
    def __init__(self, codec: Codec, system: System, parts: Parts) -> None:
        self._codec = codec
        self._system = system
        self._parts = parts
        self.expected_columns = [codec.input_column]
        self.extra_fields = [_SOURCES, UNSUPPORTED]
        self.extra_fields += [candidates_field()] if system.decode.n_best else []
        self._checks = codec.checks_claims or system.decode.verify
        self._entailment = Entailment(codec.checker or pin(None, english=True), str(parts.device))

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        names, wanted = sample.column_names, self._codec.input_column
        alone = len(names) == 1 and not holds_codes(sample[0])
        column = find_column(wanted, names) or (names[0] if alone else None)
        if column is None:
            raise Refused(
                f"the input has no column {wanted!r}, which the model reads its documents from: "
                f"rename one of {', '.join(names)}"
            )
        if "speaker" in self._parts and self._checks:
            download(self._entailment.pinned)
        elif "speaker" in self._parts:
            log.warning(UNCHECKED)
        return ColumnMapping({DOCUMENT: column}, [column], [n for n in names if n != column], [])

    def parse(self, row: Mapping[str, Any]) -> Request:
        require_text("the document", row[DOCUMENT])
        text = as_text(row[DOCUMENT], "\n\n")
        found = sentences(text[:_MAX_CHARACTERS])
        if not found:
            raise BadRow("the document is empty")
        read = tuple(found[:MAX_SENTENCES])
        return Request(read, [read, len(found) > MAX_SENTENCES or len(text) > _MAX_CHARACTERS])

    def decode(self, keys: Sequence[Sequence[str]]) -> list[Draft]:
        extracts = self.extract(keys)
        drafts = list(map(self.draft, extracts, self.propose(keys, extracts)))
        return self._checked(keys, drafts) if self._checks else drafts

    def extract(self, documents: Sequence[Sequence[str]]) -> list[list[int]]:
        count, extractor = self._system.decode.sentences, self._parts.get("extractor")
        if extractor is None:
            return [list(range(min(count or _LEAD, len(each)))) for each in documents]

        def extract(batch: Sequence[Sequence[str]]) -> Any:
            return extractor.extract(list(map(self._codec.document, batch)), count)

        return in_batches(
            extract, documents, len, by_beams(_BEAMS_LIKE_A_DOCUMENT, self._parts.device)
        )

    def propose(
        self, documents: Sequence[Sequence[str]], extracts: Sequence[list[int]]
    ) -> list[list[Pool]]:
        if "speaker" not in self._parts:
            return [[] for _ in documents]
        method, decode = self._system.method, self._system.decode
        role = {"reconstructor": "listener", "ensemble": "rescorer"}.get(method)
        rescorer = voice_of(self._parts[role], self._codec) if role else None
        speaker = voice_of(self._parts["speaker"], self._codec)
        picked = [[each[at] for at in ats] for each, ats in zip(documents, extracts, strict=True)]
        return Rewriter(speaker, rescorer, method, self._parts.device).propose(picked, decode)

    def draft(self, extract: list[int], pools: Sequence[Pool]) -> Draft:
        system = self._system
        return Draft(extract, choose(pools, system.method, system.decode) if pools else [])

    def render(self, request: Request, draft: Draft) -> Outcome:
        read, more = request.content
        tokenised = is_tokenised(read)
        saids = [self._said(read, draft, each) for each in draft.summaries]
        saids = saids or [[read[at] for at in draft.extract]]
        texts = ["\n".join(_lines(said, tokenised)) for said in saids]
        scores = list(map(self._scores, draft.summaries)) or [{}]
        places = _lines(saids[0], tokenised).values()
        kept = [(draft.extract[place], saids[0][place]) for place in places]
        limits = list(self._limits(read, more, draft))
        extra: dict[str, Any] = {
            _SOURCES.name: [{"index": at, "text": read[at]} for at, _ in kept],
            UNSUPPORTED.name: None,
        }
        if self._system.decode.n_best:
            pairs = zip(texts, scores, strict=True)
            extra["candidates"] = [{"text": text} | own for text, own in pairs]
        outcome = Outcome(
            generated_text=texts[0],
            status="truncated" if limits else "ok",
            detail="; ".join(limits) or None,
            **{name: scores[0].get(name) for name in SCORES},
            extra=extra,
        )
        if draft.unsupported is None:
            return outcome
        return _with_verdict(outcome, [each not in draft.unsupported for each in kept])

    def recheck(self, requests: Sequence[Request], earlier: Sequence[Outcome]) -> list[Outcome]:
        """The same texts with verdicts, for rows that an older release wrote without an error."""
        if not self._checks:
            return list(earlier)
        pairs = [
            [
                (source["text"], line)
                for source, line in zip(
                    each.extra[_SOURCES.name], (each.generated_text or "").split("\n"), strict=False
                )
            ]
            for each in earlier
        ]
        verdicts = iter(are_supported(self._entailment, [pair for own in pairs for pair in own]))
        return [
            _with_verdict(each, [next(verdicts) for _ in own])
            for each, own in zip(earlier, pairs, strict=True)
        ]

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        longer = sum(self.parse(row).content[1] for row in rows)
        return [f"{longer:,} documents are over {MAX_SENTENCES} sentences, and will be truncated."]

    def _checked(self, documents: Sequence[Sequence[str]], drafts: Sequence[Draft]) -> list[Draft]:
        most = None if self._system.decode.verify else 1  # `verify` mends every candidate
        rewrites = [
            (number, at, each.text)
            for number, draft in enumerate(drafts)
            for summary in draft.summaries[:most]
            for at, each in zip(draft.extract, summary, strict=True)
        ]
        pairs = [(documents[number][at], text) for number, at, text in rewrites]
        found: list[set[tuple[int, str]]] = [set() for _ in drafts]
        verdicts = are_supported(self._entailment, pairs)
        for (number, at, text), supported in zip(rewrites, verdicts, strict=True):
            if not supported:
                found[number].add((at, text))
        return [
            draft._replace(unsupported=frozenset(own))
            for draft, own in zip(drafts, found, strict=True)
        ]

    def _said(self, read: Sequence[str], draft: Draft, summary: Sequence[Rewriting]) -> list[str]:
        return [
            read[at] if self._is_replaced(draft, at, each) else each.text
            for at, each in zip(draft.extract, summary, strict=True)
        ]

    def _is_replaced(self, draft: Draft, at: int, rewrite: Rewriting) -> bool:
        """With `verify`, an unsupported rewrite gives way to its source sentence."""
        return self._system.decode.verify and (at, rewrite.text) in (draft.unsupported or ())

    def _scores(self, summary: Sequence[Rewriting]) -> dict[str, Any]:
        heard = [each.listener_logprob for each in summary if each.listener_logprob is not None]
        scores = [each.score(self._system.method, self._system.decode) for each in summary]
        return {
            "speaker_logprob": sum(each.hypothesis.logprob for each in summary),
            "listener_logprob": sum(heard) if heard else None,
            "score": fmean(scores, [each.hypothesis.length for each in summary]),
        }

    def _limits(self, read: Sequence[str], more: bool, draft: Draft) -> Iterable[str]:
        roles = self._system.parts
        seen = read if "extractor" in roles else read[: len(draft.extract)] if roles else ()
        if more and ("extractor" in roles or len(draft.extract) == len(read)):
            yield f"only the first {len(read)} sentences were read"
        if any(len(each) > MAX_WORDS and len(words(each)) > MAX_WORDS for each in seen):
            yield f"only the first {MAX_WORDS} words of a sentence were read"
        if not all(
            each.hypothesis.finished or self._is_replaced(draft, at, each)
            for best in draft.summaries[:1]
            for at, each in zip(draft.extract, best, strict=True)
        ):
            yield "a sentence reached the limit on its length"


def _with_verdict(outcome: Outcome, supported: Sequence[bool]) -> Outcome:
    """`supported` is the verdict on each line of the text."""
    spans, start = [], 0
    for line, holds in zip((outcome.generated_text or "").split("\n"), supported, strict=False):
        spans += [] if holds else [Span(start, start + len(line), line)]
        start += len(line) + 1
    return outcome.with_unsupported(spans)


def _lines(said: Sequence[str], tokenised: bool) -> dict[str, int]:
    """Each as it is printed, with its place. Two that were rewritten alike are said once."""
    lines: dict[str, int] = {}
    for at, line in enumerate(map(detokenised, said) if tokenised else said):
        if line:
            lines.setdefault(_capitalised(line), at)
    return lines


def _capitalised(line: str) -> str:
    """Not a name with capitals of its own, such as "iPhone"."""
    return line[0].upper() + line[1:] if line.split()[0].islower() else line
