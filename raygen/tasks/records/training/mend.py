"""Relabel each training text with the facts that the slot classifier predicts from it.

People leave facts out and add others, and a speaker trained on their pairs learns to do the same.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from raygen.decoding.interfaces import Tokens
from raygen.tasks.records.checking.verdict import SlotClassifier
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.grounding.sentences import MIN_KEPT_SHARE
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import PLACED, placeholder_word
from raygen.tasks.records.training.corpus import Corpus, Pair
from raygen.tasks.records.training.prepare import measure_widths
from raygen.text.clauses import boundaries

log = logging.getLogger(__name__)

_MIN_CONFIDENCE = 0.8  # for the classifier to overrule a row, which is usually right
_MAX_FRAGMENTS = 15  # for one set of attributes; more would teach the speaker to stop early


def mend(corpus: Corpus, classifier: SlotClassifier) -> Corpus:
    training, changed = _relabelled(corpus.training, classifier)
    log.info(
        "Mended %d of %d training pairs, and left out %d that the listener was unsure of",
        *(changed, len(corpus.training), len(corpus.training) - len(training)),
    )
    if len(training) < MIN_KEPT_SHARE * len(corpus.training):
        log.warning("That leaves too few, so the pairs stay as they were: train the listener more")
        return corpus
    validation = _relabelled(corpus.validation, classifier)[0] or corpus.validation
    mended = replace(corpus, training=training, validation=validation)
    return measure_widths(mended, _fragments(training, classifier))


def _relabelled(pairs: Sequence[Pair], classifier: SlotClassifier) -> tuple[list[Pair], int]:
    """The pairs whose prediction is confident or equals the row, and how many were changed."""
    table = classifier.codec.table
    expected = [table.for_listener(facts) for facts, _ in pairs]
    predictions = classifier.predict(expected, [tokens for _, tokens in pairs])
    mended, changed = [], 0
    for pair, prediction in zip(pairs, predictions, strict=True):
        facts = tuple(
            own if predicted == PLACED or slot.attribute == ACT else predicted
            for slot, own, predicted in zip(table.slots, pair.facts, prediction.facts, strict=True)
        )
        if table.stated(facts) and prediction.confidence >= _MIN_CONFIDENCE:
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
    for pair in _relabelled(cut, classifier)[0]:
        kind = tuple(table.stated(pair.facts))
        seen[kind] += 1
        if seen[kind] <= _MAX_FRAGMENTS:
            fragments.append(pair)
    return fragments


def _cuts(tokens: Tokens, codec: Codec) -> Iterator[Tokens]:
    words = [codec.vocabulary[token] for token in tokens]
    subjects = [p for name in codec.subject[:1] for p in codec.table.placeholders[name]]
    for at in boundaries(words):
        # Cut only after the subject is named, or the ending would name it a second time.
        if not subjects or placeholder_word(subjects[0]) in words[:at]:
            yield from (tokens[:at], tokens[at:])
