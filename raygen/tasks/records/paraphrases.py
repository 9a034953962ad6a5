"""Other wordings of a text's plain sentences, which have only one wording in training."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from raygen.decoding.generator import Text
from raygen.decoding.texts import Candidate
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.speaker import as_text

STYLES = 24  # enough to pair most paraphrases of two plain sentences


def with_paraphrases(codec: Codec, texts: Sequence[Text]) -> list[Text]:
    """The texts as they are, and then in each other style. Their verdicts carry over."""
    distinct: dict[str, Text] = {}
    for style, text in product(range(STYLES if codec.plain else 1), texts):
        segments = [restyled(codec, each, style) for each in text.segments]
        distinct.setdefault("".join(each.text for each in segments), Text(segments, text.scores))
    return list(distinct.values())


def restyled(codec: Codec, candidate: Candidate, style: int) -> Candidate:
    # The places of a text's unsupported claims would move.
    if codec.plain is None or candidate.faults:
        return candidate
    words = codec.plain.paraphrase(codec.table, candidate.source.input, candidate.words, style)
    return replace(candidate, text=as_text(words), words=words)
