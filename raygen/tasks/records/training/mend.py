"""Pair each training text with what the listener hears in it, in place of what its row holds.

People leave facts out and add others, and a speaker trained on their pairs learns to do the same.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from raygen.decoding.interfaces import Tokens
from raygen.models.shape import Facts
from raygen.tasks.records.checking.verdict import SlotClassifier
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import PLACED, placeholder_word
from raygen.tasks.records.training.corpus import Corpus, Pair
from raygen.tasks.records.training.prepare import measure_widths
from raygen.text.clauses import boundaries

log = logging.getLogger(__name__)

_SURE = 0.8  # how certain the listener must be to overrule a row
_FRAGMENTS_OF_A_KIND = 15


def mend(corpus: Corpus, classifier: SlotClassifier) -> Corpus:
    training, changed = _as_heard(corpus.training, classifier)
    log.info(
        "Mended %d of %d training pairs, and left out %d that the listener was unsure of",
        *(changed, len(corpus.training), len(corpus.training) - len(training)),
    )
    if len(training) < len(corpus.training) / 4:
        log.warning("That leaves too few, so the pairs stay as they were: train the listener more")
        return corpus
    validation = _as_heard(corpus.validation, classifier)[0] or corpus.validation
    mended = replace(corpus, training=training, validation=validation)
    return measure_widths(mended, _fragments(training, classifier))


def _as_heard(pairs: Sequence[Pair], classifier: SlotClassifier) -> tuple[list[Pair], int]:
    """The pairs whose reading is the row's or is sure, and how many of them it changed."""
    table = classifier.codec.table
    predictions = classifier.predict(
        [table.audible(facts) for facts, _ in pairs], [t for _, t in pairs]
    )
    mended, changed = [], 0
    for pair, prediction in zip(pairs, predictions, strict=True):
        facts: Facts = tuple(
            own if heard == PLACED or slot.attribute == ACT else heard
            for slot, own, heard in zip(table.slots, pair.facts, prediction.facts, strict=True)
        )
        if table.stated(facts) and prediction.confidence >= _SURE:
            mended.append(Pair(facts, pair.tokens))
            changed += facts != pair.facts
    return mended, changed


def _fragments(pairs: Sequence[Pair], classifier: SlotClassifier) -> list[Pair]:
    """Openings and endings of texts, for sets of attributes that few whole texts state.

    They teach the speaker rows with empty cells, and how to go on without naming its subject.
    """
    table = classifier.codec.table
    cut = [Pair(facts, part) for facts, tokens in pairs for part in _cuts(tokens, classifier.codec)]
    seen = Counter(tuple(table.stated(pair.facts)) for pair in pairs)
    fragments = []
    for pair in _as_heard(cut, classifier)[0]:
        kind = tuple(table.stated(pair.facts))
        seen[kind] += 1
        if seen[kind] <= _FRAGMENTS_OF_A_KIND:
            fragments.append(pair)
    return fragments


def _cuts(tokens: Tokens, codec: Codec) -> Iterator[Tokens]:
    words = [codec.vocabulary[token] for token in tokens]
    subjects = [p for name in codec.subject[:1] for p in codec.table.placeholders[name]]
    for at in boundaries(words):
        # A text that names its subject late has an opening that could not follow another sentence.
        if not subjects or placeholder_word(subjects[0]) in words[:at]:
            yield from (tokens[:at], tokens[at:])
