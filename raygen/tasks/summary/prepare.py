"""From a job's tables to a corpus: read the documents, align their sentences, and count words."""

import json
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from rapidfuzz.distance import LCSseq

from raygen.checkers.entailment import Pinned, pin
from raygen.config import Data
from raygen.errors import BadRow
from raygen.storage.location import Location
from raygen.storage.tables import as_text, need_column, read_table
from raygen.tasks.corpus import SavedCorpus
from raygen.tasks.splits import few_enough, hold_out, read_options, require_enough, usable
from raygen.tasks.steps import SHARDS, Results
from raygen.tasks.summary.codec import Codec
from raygen.tasks.summary.sentences import (
    MAX_SENTENCES,
    MAX_WORDS,
    content,
    key,
    sentences,
    summary_sentences,
    words,
)
from raygen.text.language import ENGLISH, detect_language
from raygen.text.words import common_words

_SHARD_ROWS = 1000
_LANGUAGE_SAMPLE = 200  # documents
_LEAST_MAX_LENGTH = 30  # the paper's


class Example(NamedTuple):
    sentences: list[str]
    summary: list[str]
    labels: list[int]  # for each sentence of the summary, the document's that it rewrites

    def pairs(self) -> Iterator[tuple[str, str]]:
        """A document with fewer sentences than its summary leaves the last ones unpaired."""
        return zip((self.sentences[label] for label in self.labels), self.summary, strict=False)


@dataclass(frozen=True)
class Corpus(SavedCorpus):
    codec: Codec
    training: list[Example]
    validation: list[Example]

    def development_references(self) -> list[tuple[list[str], list[str]]]:
        return [(each.sentences, ["\n".join(each.summary)]) for each in self.validation]

    def as_row(self, input: list[str]) -> dict[str, Any]:
        return {self.codec.input_column: "\n\n".join(input)}


class Documents(NamedTuple):
    """Each with its summary."""

    train: list[tuple[str, str]]
    dev: list[tuple[str, str]]

    def save(self, folder: Location) -> None:
        for split, rows in self._asdict().items():
            for start in range(0, len(rows), _SHARD_ROWS):
                shard = json.dumps(rows[start : start + _SHARD_ROWS])
                (folder / SHARDS / f"{split}-{start:09}.json").write_bytes(shard.encode())


def read_documents(data: Data, seed: int) -> Documents:
    rng = random.Random(seed)
    training = _read(data.train, data)
    require_enough(len(training))
    if data.dev:
        development = few_enough(_read(data.dev, data), rng)
    else:
        held_out = set(hold_out(list(dict(training)), rng)[1])
        development = [row for row in training if row[0] in held_out]
        training = [row for row in training if row[0] not in held_out]
    return Documents(training, development)


def align_shard(shard: bytes) -> bytes:
    examples = (align(document, summary) for document, summary in json.loads(shard))
    return json.dumps(list(examples)).encode()


def align(document: str, summary: str) -> Example:
    """Each sentence of the summary takes the unused one with the best ROUGE-L recall of it."""
    read, wanted = sentences(document)[:MAX_SENTENCES], summary_sentences(summary)
    unused = {at: content(sentence)[:MAX_WORDS] for at, sentence in enumerate(read)}
    labels = []
    for target in map(content, wanted[: len(read)]):
        shared = {at: LCSseq.similarity(source, target) for at, source in unused.items()}
        labels.append(max(shared, key=shared.__getitem__))
        del unused[labels[-1]]
    return Example(read, wanted, labels)


def gather(
    data: Data, checker: Pinned | None, source: str, results: Results, folder: Location
) -> None:
    splits: dict[str, list[Example]] = {"train": [], "dev": []}
    for shard in (results[source] / SHARDS).children():
        if (split := shard.name.partition("-")[0]) in splits:
            splits[split] += (Example(*row) for row in shard.read_json())
    codec = _learn(splits["train"], data)
    checker = checker or pin(None, english=_is_english(splits["train"]))
    codec = codec.model_copy(update={"checks_claims": data.grounded, "checker": checker})
    Corpus(codec, splits["train"], splits["dev"]).save(folder)


def _is_english(training: Sequence[Example]) -> bool:
    sample = (each for example in training[:_LANGUAGE_SAMPLE] for each in example.sentences)
    return detect_language(word for sentence in sample for word in words(sentence)) == ENGLISH


def _read(path: str, data: Data) -> list[tuple[str, str]]:
    table, file = read_table(path, read_options(data)), str(Location.of(path))
    assert data.input is not None
    columns = [
        table[need_column(name, table, file, key)].to_pylist()
        for key, name in (("data.input", data.input), ("data.target", data.target))
    ]
    return usable(list(zip(*columns, strict=True)), _texts, file)


def _texts(row: tuple[Any, Any]) -> tuple[str, str]:
    texts = as_text(row[0], "\n\n"), as_text(row[1], "\n")
    if not all(any(map(str.isalnum, text)) for text in texts):
        raise BadRow("the document or summary is empty")
    return texts


def _learn(training: Sequence[Example], data: Data) -> Codec:
    pairs = [pair for example in training for pair in example.pairs()]
    spellings, lengths = Counter[str](), []
    for source, target in pairs:
        said = words(target)
        lengths.append(len(said))
        spellings.update(words(source) + said)
    counts, usual = Counter[str](), dict[str, str]()
    for word, count in spellings.most_common():
        counts[key(word)] += count
        usual.setdefault(key(word), word)
    # Some words must stay rare, or the abstractor never learns to copy one.
    common = [
        word for word in common_words(counts, len(pairs), data.vocabulary) if counts[word] > 2
    ]
    longest = sorted(lengths)[len(lengths) * 99 // 100]
    assert data.input is not None
    return Codec(
        input_column=data.input,
        words=[usual[word] for word in common],
        max_length=min(max(longest + 1, _LEAST_MAX_LENGTH), MAX_WORDS),
    )
