"""A system of a summary model, as the bulk path uses it."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import pyarrow as pa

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
from raygen.tasks.writer import SCORES, Binding, Outcome, Request, candidates_field

DOCUMENT = "document"

_SOURCE = pa.struct([("index", pa.int32()), ("text", pa.string())])
_SOURCES = pa.field("source_sentences", pa.list_(_SOURCE))
_LEAD = 3  # sentences, without an extractor
_MAX_CHARACTERS = 200_000  # far more than the extractor reads, and quick to split
_BEAMS_LIKE_A_DOCUMENT = 40  # in the memory that it takes


class Draft(NamedTuple):
    extract: list[int]
    summaries: list[list[Rewriting]]  # the best first; none without a speaker


class SummaryWriter:
    def __init__(self, codec: Codec, system: System, parts: Parts) -> None:
        self._codec = codec
        self._system = system
        self._parts = parts
        self.expected_columns = [codec.input_column]
        self.extra_fields = [_SOURCES, candidates_field()] if system.decode.n_best else [_SOURCES]

    def bind(self, sample: pa.Table) -> Binding:
        names, wanted = sample.column_names, self._codec.input_column
        alone = len(names) == 1 and not holds_codes(sample[0])
        column = find_column(wanted, names) or (names[0] if alone else None)
        if column is None:
            raise Refused(
                f"the input has no column {wanted!r}, which the model reads its documents from: "
                f"rename one of {', '.join(names)}"
            )
        return Binding({DOCUMENT: column}, [column], [n for n in names if n != column], [])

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
        return list(map(self.draft, extracts, self.propose(keys, extracts)))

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
        picked = [read[at] for at in draft.extract]
        candidates = [self._candidate(each, tokenised) for each in draft.summaries]
        candidates = candidates or [{"text": "\n".join(_lines(picked, tokenised))}]
        limits = list(self._limits(read, more, draft))
        said = [each.text for each in draft.summaries[0]] if draft.summaries else picked
        kept = (draft.extract[line] for line in _lines(said, tokenised).values())
        sources = [{"index": at, "text": read[at]} for at in kept]
        return Outcome(
            generated_text=candidates[0]["text"],
            status="truncated" if limits else "ok",
            detail="; ".join(limits) or None,
            **{name: candidates[0].get(name) for name in SCORES},
            extra={_SOURCES.name: sources}
            | ({"candidates": candidates} if self._system.decode.n_best else {}),
        )

    def survey(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        longer = sum(self.parse(row).content[1] for row in rows)
        return [f"{longer:,} documents are over {MAX_SENTENCES} sentences, and will be truncated."]

    def _candidate(self, summary: Sequence[Rewriting], tokenised: bool) -> dict[str, Any]:
        heard = [each.listener_logprob for each in summary if each.listener_logprob is not None]
        scores = [each.score(self._system.method, self._system.decode) for each in summary]
        return {
            "text": "\n".join(_lines([each.text for each in summary], tokenised)),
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
        if not all(each.hypothesis.finished for best in draft.summaries[:1] for each in best):
            yield "a sentence reached the limit on its length"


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
