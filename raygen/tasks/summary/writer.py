"""The summary task: extract some sentences of a document, and rewrite each."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

import pyarrow as pa

from raygen.checkers.entailment import Entailment, download, pin
from raygen.checkers.rewrites import RewriteChecker, are_supported
from raygen.checkers.verdict import UNSUPPORTED, Span
from raygen.decoding.batches import by_beams, in_batches
from raygen.decoding.combination import Option, best_combinations, shortlist_size
from raygen.decoding.generator import Text
from raygen.decoding.texts import Candidate, NBest, Score, Segments, Source
from raygen.errors import BadRow, Refused
from raygen.storage.tables import as_text, find_column, holds_codes, require_text
from raygen.tasks.parts import Parts
from raygen.tasks.summary.codec import Codec
from raygen.tasks.summary.sentences import (
    MAX_SENTENCES,
    MAX_WORDS,
    detokenised,
    keys,
    sentences,
    words,
)
from raygen.tasks.summary.speaker import Extracted, FineTunedSpeaker, SentenceSpeaker
from raygen.tasks.task import Decoding, TrainedWriter
from raygen.tasks.treebank import is_tokenised
from raygen.tasks.writer import ColumnMapping, Outcome, Request

log = logging.getLogger(__name__)

DOCUMENT = "document"
UNCHECKED = "data.grounded is false: the claims of summaries are not checked"

_SOURCE = pa.struct([("index", pa.int32()), ("text", pa.string())])
_SOURCES = pa.field("source_sentences", pa.list_(_SOURCE))
_LEAD = 3  # sentences, without an extractor
_MAX_CHARACTERS = 200_000  # far more than the extractor reads, and quick to split
_BEAMS_LIKE_A_DOCUMENT = 40  # extracting from one takes about as much memory as this many beams


class SummaryWriter(TrainedWriter):
    codec: Codec
    adapters = (SentenceSpeaker, FineTunedSpeaker)
    own_fields = (_SOURCES, UNSUPPORTED)
    retries = 0  # a retry costs entailment calls, and the source sentence is free
    reranks = True

    def __init__(self, codec: Codec, parts: Parts, decoding: Decoding) -> None:
        super().__init__(codec, parts, decoding)
        self.expected_columns = [codec.input_column]
        self._entailment = Entailment(codec.checker or pin(None, english=True), str(parts.device))
        if codec.checks_claims or self.settings.verify or self.settings.sampled:
            self.checker = RewriteChecker(self._entailment)

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        names, wanted = sample.column_names, self.codec.input_column
        alone = len(names) == 1 and not holds_codes(sample[0])
        column = find_column(wanted, names) or (names[0] if alone else None)
        if column is None:
            raise Refused(
                f"the input has no column {wanted!r}, which the model reads its documents from: "
                f"rename one of {', '.join(names)}"
            )
        if "speaker" in self.parts and self.checker:
            download(self._entailment.pinned)
        elif "speaker" in self.parts:
            log.warning(UNCHECKED)
        return ColumnMapping({DOCUMENT: column}, [column], [n for n in names if n != column], [])

    def parse(self, row: Mapping[str, Any]) -> Request:
        require_text("the document", row[DOCUMENT])
        text = as_text(row[DOCUMENT], "\n\n")
        found = sentences(text[:_MAX_CHARACTERS])
        if not found:
            raise BadRow("the document is empty")
        return self.request(found, is_cut=len(text) > _MAX_CHARACTERS)

    def request(self, input: Sequence[str], *, is_cut: bool = False) -> Request:
        read = tuple(input[:MAX_SENTENCES])
        return Request(read, [read, is_cut or len(input) > MAX_SENTENCES])

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        longer = sum(self.parse(row).content[1] for row in rows)
        return [f"{longer:,} documents are over {MAX_SENTENCES} sentences, and will be truncated."]

    def sources(self, keys: Sequence[Sequence[str]]) -> list[list[Source]]:
        """Each extracted sentence, with the one before it as its distractor."""
        found, as_they_are = [], "speaker" not in self.parts
        for document, places in zip(keys, self._extract(keys), strict=True):
            extract = [Extracted(at, document[at]) for at in places]
            pairs = zip(extract, [None, *extract], strict=False)
            found.append([Source(own, before, as_they_are) for own, before in pairs])
        return found

    def _extract(self, documents: Sequence[Sequence[str]]) -> list[list[int]]:
        count = self.settings.sentences
        if "extractor" not in self.parts:
            return [list(range(min(count or _LEAD, len(each)))) for each in documents]

        def extract(batch: Sequence[Sequence[str]]) -> Any:
            return self.parts["extractor"].extract(list(map(self.codec.document, batch)), count)

        return in_batches(
            extract, documents, len, by_beams(_BEAMS_LIKE_A_DOCUMENT, self.parts.device)
        )

    def values(self, request: Request) -> list[tuple[str, str]]:
        return [(self.codec.input_column, " ".join(request.content[0]))]

    def facts(self, source: Source) -> list[tuple[str, str]]:
        return [("sentence", source.input.sentence)]

    def listener(self, nbests: Sequence[NBest]) -> list[Score]:
        listener = self.adapter("listener")
        assert isinstance(listener, SentenceSpeaker)
        return listener.score(nbests, reverse=True)

    def fallback(self, source: Source, failed: NBest) -> Candidate:
        """The document's own sentence."""
        return Candidate(source, source.input.sentence, is_fallback=True)

    def combine(
        self, ranked: Segments, score: Callable[[Candidate], float], count: int
    ) -> list[list[Candidate]]:
        """The summaries that repeat themselves least."""
        size = max(shortlist_size(len(ranked)), count)
        if self.settings.rejects_faults:
            ranked = [[each for each in nbest if each.flaws == nbest[0].flaws] for nbest in ranked]
        options = [
            [Option(keys(each.text), score(each)) for each in nbest[:size]] for nbest in ranked
        ]
        return [
            [nbest[at] for nbest, at in zip(ranked, picks, strict=True)]
            for picks in best_combinations(options, count)
        ]

    def realise(self, request: Request, text: Text) -> Outcome:
        read, is_cut = request.content
        tokenised, lines = is_tokenised(read), dict[str, Candidate]()
        for each in text.segments:  # two sentences that were rewritten alike are said once
            if line := detokenised(each.text) if tokenised else each.text:
                lines.setdefault(_capitalised(line), each)
        extract = [each.source.input for each in lines.values()]
        extra = {
            _SOURCES.name: [{"index": at, "text": sentence} for at, sentence in extract],
            UNSUPPORTED.name: None,
        }
        limits = list(self._limits(read, is_cut, len(text.segments)))
        outcome = self.outcome(text, "\n".join(lines), limits=limits, extra=extra)
        supported = [not (each.verdict and each.verdict.faults) for each in lines.values()]
        return _with_verdict(outcome, supported) if self.checker else outcome

    def total_score(self, text: Text) -> float:
        return fmean(text.scores, [each.length for each in text.segments])

    def recheck(self, requests: Sequence[Request], earlier: Sequence[Outcome]) -> list[Outcome]:
        """The same texts with verdicts, for rows that an older release wrote without an error."""
        if not self.checker:
            return list(earlier)
        outcomes = []
        for each in earlier:
            sources = (source["text"] for source in each.extra[_SOURCES.name])
            pairs = list(zip(sources, (each.generated_text or "").split("\n"), strict=False))
            outcomes.append(_with_verdict(each, are_supported(self._entailment, pairs)))
        return outcomes

    def _limits(self, read: Sequence[str], is_cut: bool, extracted: int) -> Iterable[str]:
        has_extractor = "extractor" in self.parts
        seen = read if has_extractor else read[:extracted] if self.parts.kinds else ()
        if is_cut and (has_extractor or extracted == len(read)):
            yield f"only the first {len(read)} sentences were read"
        if any(len(each) > MAX_WORDS and len(words(each)) > MAX_WORDS for each in seen):
            yield f"only the first {MAX_WORDS} words of a sentence were read"


def _with_verdict(outcome: Outcome, supported: Sequence[bool]) -> Outcome:
    """`supported` is the verdict on each line of the text."""
    spans, start = [], 0
    for line, holds in zip((outcome.generated_text or "").split("\n"), supported, strict=False):
        spans += [] if holds else [Span(start, start + len(line), line)]
        start += len(line) + 1
    return outcome.with_unsupported(spans)


def _capitalised(line: str) -> str:
    """A first word with capitals of its own, such as "iPhone", stays as it is."""
    return line[0].upper() + line[1:] if line.split()[0].islower() else line
