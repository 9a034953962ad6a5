"""The first step: from a job's tables to a codec and pairs of ids."""

import logging
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from raygen.config import Data
from raygen.errors import BadRow, Refused, suggest
from raygen.storage.tables import find_column
from raygen.tasks.records.alignment import align
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.columns import Decision, decide
from raygen.tasks.records.corpus import Corpus, Pair
from raygen.tasks.records.cues import Cues
from raygen.tasks.records.notation import ACT
from raygen.tasks.records.sentences import Worded, with_stops, without_stray_numbers
from raygen.tasks.records.splits import Example, Split, by_input
from raygen.tasks.records.usage import learn_usage
from raygen.tasks.splits import MAX_DEVELOPMENT_INPUTS, MAX_TEXT_WORDS, MIN_INPUTS, hold_out
from raygen.text.articles import is_english
from raygen.text.words import common_words, key, phrase, split

log = logging.getLogger(__name__)

_INPUTS_TO_DECIDE_BY = 3000


def prepare(data: Data, seed: int) -> Corpus:
    codec, training, development = read_examples(data, seed)
    rng = random.Random(seed)
    aligned = [_aligned(codec, examples, data.mend) for examples in (training, development)]
    for name, pairs in zip(("training", "development"), aligned, strict=True):
        if not pairs:
            raise Refused(
                f"none of the {name} texts fits its row: they are too long, or have values that "
                "training lacks. Check data.target, or add rows"
            )

    if data.mend:
        codec, aligned = _attested(codec, *aligned)

    counts = Counter(word for _, words in aligned[0] for word in words)
    common = common_words(counts, len(training), data.vocabulary)
    learned = {
        "words": [word for word in common if word not in codec.vocabulary],
        "max_length": max(len(words) for _, words in aligned[0]) + 10,
    }
    codec = Codec.model_validate(codec.model_dump() | learned)
    pairs_of = [[Pair(facts, codec.tokens(words)) for facts, words in pairs] for pairs in aligned]
    references = by_input(development)
    if len(references) > MAX_DEVELOPMENT_INPUTS:
        references = rng.sample(references, MAX_DEVELOPMENT_INPUTS)
    return measure_widths(Corpus(codec, pairs_of[0], pairs_of[1], references))


def read_examples(data: Data, seed: int) -> tuple[Codec, list[Example], list[Example]]:
    """A codec without its words, and the training and development examples."""
    rng = random.Random(seed)
    table = Split.read(data.train, data)
    decisions = _decide(table, data, rng)
    log.info("The columns of %s:\n%s", table.file, "\n".join(f"  {d}" for d in decisions))
    attributes = [decision.attribute for decision in decisions if decision.attribute]
    names = [attribute.name for attribute in attributes]
    stated = [decision.name for decision in decisions if decision.stated]
    if not set(stated) - {ACT}:
        raise Refused(
            f"the texts in {data.target!r} express none of the columns of {table.file}: "
            "check data.target, or name the facts in data.copied and data.paraphrased"
        )

    training = table.with_only(names)
    if data.dev:
        development = Split.read(data.dev, data).with_only(names)
        if not any(values for values, _ in development):
            raise Refused(f"data.dev has none of the attributes {', '.join(names)}")
    else:
        training, development = (
            [(values, text) for values, texts in part for text in texts]
            for part in hold_out(by_input(training), rng)
        )
    pairs = [(values, split(text)) for values, text in training]
    codec = Codec(
        attributes=learn_usage(attributes, pairs, plain=not data.mend),
        ignored=[name for name in dict.fromkeys(table.names + table.columns) if name not in stated],
        input_column=table.input_column,
        english=is_english(word for _, words in pairs[:_INPUTS_TO_DECIDE_BY] for word in words),
    )
    return codec, training, development


def measure_widths(corpus: Corpus, fragments: Sequence[Pair] = ()) -> Corpus:
    """Add fragments of texts to the training pairs, and note in the codec what the pairs state."""
    table = corpus.codec.table
    whole = [table.stated(pair.facts) for pair in corpus.training]
    parts = [table.stated(pair.facts) for pair in fragments]

    def nearly_always(texts: Sequence[list[str]], slack: float) -> list[str]:
        counts = Counter(name for names in texts for name in names)
        return [name for name in table.attributes if len(texts) - counts[name] <= slack]

    handful = min(max(len(whole) // 100, 3), 30)
    subject = nearly_always(whole, len(whole) / 20)
    kinds = Counter(map(frozenset, whole + parts))

    def seldom_apart(name: str, other: str) -> bool:
        return sum(n for kind, n in kinds.items() if name in kind and other not in kind) < 3

    measured = {
        "needed_by": {
            other: [name for name in table.attributes if name != ACT and seldom_apart(name, other)]
            for other in subject
            if table.attributes[other].copied
        },
        "widest": sorted(map(len, whole), reverse=True)[:handful][-1],
        "subject": subject,
        "anchors": [name for name in nearly_always(parts, handful) if name in subject],
    }
    codec = Codec.model_validate(corpus.codec.model_dump() | measured)
    return replace(corpus, codec=codec, training=[*corpus.training, *fragments])


def _decide(table: Split, data: Data, rng: random.Random) -> list[Decision]:
    def spelled(key: str, names: Sequence[str]) -> list[str]:
        for name in names:
            if find_column(name, table.names) is None:
                known = suggest(name, table.names)
                raise Refused(f"data.{key}: {table.file} has no attribute {name!r}; {known}")
        return [find_column(name, table.names) or name for name in names]

    lists = {
        k: spelled(k, v) for k in ("attributes", "copied", "paraphrased") if (v := getattr(data, k))
    }
    data = data.updated(lists)
    if both := set(data.copied) & set(data.paraphrased):
        raise Refused(f"{min(both)!r} is in both data.copied and data.paraphrased")
    wanted = {ACT, *(data.attributes or table.names), *data.copied, *data.paraphrased}
    # Of two columns that say the same, the first is taken to be the one expressed.
    names = sorted(table.names, key=lambda name: name not in wanted)
    groups = by_input(table.with_only(names))
    if len(groups) < MIN_INPUTS:
        raise Refused(
            f"{table.file} has {len(groups)} distinct inputs; training needs {MIN_INPUTS}"
        )
    sample = rng.sample(groups, min(len(groups), _INPUTS_TO_DECIDE_BY))
    decisions = decide(names, [(v, split(rng.choice(texts))) for v, texts in sample], data)
    return [replace(decision, wanted=decision.name in wanted) for decision in decisions]


def _aligned(codec: Codec, examples: Sequence[Example], mend: bool) -> list[Worded]:
    """Without `mend`, a text is paired with its row, whatever it says."""
    pairs, dropped = [], Counter[str]()
    for values, text in examples:
        try:
            words = split(text)
            if len(words) > MAX_TEXT_WORDS:
                raise BadRow
            alignment = align(codec, values, words, foreign=mend)
        except BadRow:
            dropped[f"are over {MAX_TEXT_WORDS} words or have an unseen value"] += 1
            continue
        if not mend:
            pairs.append((codec.table.encode(values)[0], alignment.words))
        elif alignment.crowded:
            dropped["give an attribute two values"] += 1
        elif any(_is_partly_said(values[name], alignment.words) for name in alignment.unplaced):
            dropped["repeat only a part of a copied value"] += 1
        else:
            pairs.append((alignment.facts, alignment.words))
    for reason, count in dropped.items():
        log.info("Left out %d of %d pairs, which %s", count, len(examples), reason)
    return pairs


def _attested(
    codec: Codec, training: list[Worded], development: list[Worded]
) -> tuple[Codec, list[list[Worded]]]:
    """Mend the training sentences, and drop the facts that a text has no cue for."""
    cues = Cues(codec.table, training)
    training = with_stops(without_stray_numbers(codec.table, training, cues.is_cue))
    attested = [cues.attest(pairs) for pairs in (training, development)]
    codec = Codec.model_validate(codec.model_dump())
    for name, value in attested[0].unsaid:
        attribute = codec.table.attributes[name]
        if not attribute.is_copied(value):
            log.info("  %s: texts leave %r unsaid, and so will the model", name, value)
            attribute.unsaid.append(value)
    return codec, [
        [(facts, words) for facts, (_, words) in zip(each.facts, pairs, strict=True)]
        for each, pairs in zip(attested, (training, development), strict=True)
    ]


def _is_partly_said(value: str | tuple[str, ...], words: Sequence[str]) -> bool:
    """A speaker that learned from such a text would say that part of other rows too."""
    parts = phrase(value if isinstance(value, str) else " ".join(value))
    return any(key(word) in parts for word in words if len(word) > 4)
