"""Whether raygen's texts improve a small entity tagger that has few real texts.

    python benchmarks/tagger.py jobs/gigaword.yaml --set data.root=FOLDER --set output=DIR

raygen's default system is trained on the first `--real` training texts alone. It then writes a text
for the entity list of each of the next `--lists` rows, whose own texts are never read. Taggers are
trained on the real texts, on those and raygen's, and on those and the bare lists, which shows how
much of a gain is due to the new names alone. They are scored on the job's test set.

The tagger is a logistic regression on the words in a window. It reads lower case, since in these
texts only the entities have capitals.
"""

import argparse
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from pyarrow import parquet

from raygen.config import load_job
from raygen.metrics.bootstrap import paired_interval
from raygen.metrics.text import tidy
from raygen.pipeline.export import export
from raygen.pipeline.job import Cluster, run
from raygen.storage.tables import read_table
from raygen.tasks.entities.labels import labelled_tokens
from raygen.tasks.entities.mentions import find_in_order

Tagged = list[tuple[str, str]]  # a text's tokens, each with its label

FEATURES = 1 << 17  # hashed
EPOCHS, BATCH_SIZE, LEARNING_RATE = 8, 256, 0.3
DEVELOPMENT_TEXTS = 100
SEEDS = (1, 2, 3)


def real_texts(table: pa.Table) -> list[Tagged]:
    texts = []
    for row in table.to_pylist():
        text, listed = tidy(row["text"]).replace("_", " "), row["entities"]
        if found := find_in_order([each["mention"] for each in listed], text):
            spans = (e | {"start": s[0], "end": s[1]} for e, s in zip(listed, found, strict=True))
            texts.append(list(labelled_tokens(text, spans)))
    return texts


def bare_lists(table: pa.Table) -> list[Tagged]:
    """Each mention as a text of its own."""
    entities = (each for listed in table["entities"].to_pylist() for each in listed)
    return [
        list(labelled_tokens(each["mention"], [each | {"start": 0, "end": len(each["mention"])}]))
        for each in entities
    ]


def read_conll(file: Path) -> list[Tagged]:
    blocks = file.read_text(encoding="utf-8").strip().split("\n\n")
    return [[line.partition("\t")[::2] for line in block.split("\n")] for block in blocks]


def features(texts: Sequence[Tagged]) -> torch.Tensor:
    """[tokens, features]."""
    rows = []
    for text in texts:
        words = ["", "", *(token.lower() for token, _ in text), "", ""]
        for at, word in enumerate(words[2:-2], start=2):
            own = [word[:3], word[-3:], str(word.isdigit() and len(word)), *words[at - 2 : at + 3]]
            own += [f"{words[at - 1]} {word}", f"{word} {words[at + 1]}", ""]
            rows.append([zlib.crc32(f"{n} {each}".encode()) for n, each in enumerate(own)])
    return torch.tensor(rows) % FEATURES


def predictions(training: Sequence[Tagged], test: Sequence[Tagged], seed: int) -> list[str]:
    labels = sorted({label for text in training for _, label in text})
    inputs = features(training)
    targets = torch.tensor([labels.index(label) for text in training for _, label in text])
    torch.manual_seed(seed)
    weights = torch.nn.Embedding.from_pretrained(
        torch.zeros(FEATURES, len(labels)), freeze=False, sparse=True
    )
    optimizer = torch.optim.Adagrad(weights.parameters(), LEARNING_RATE)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(inputs)).split(BATCH_SIZE):
            optimizer.zero_grad()
            logits = weights(inputs[batch]).sum(dim=1)
            torch.nn.functional.cross_entropy(logits, targets[batch]).backward()
            optimizer.step()
    return [labels[at] for at in weights(features(test)).sum(dim=1).argmax(dim=1).tolist()]


def entities(labels: Sequence[str]) -> set[tuple[int, int, str]]:
    """As CoNLL's scorer reads them: an I- label that continues nothing begins an entity."""
    found: list[tuple[int, int, str]] = []
    for at, label in enumerate(labels):
        if label[0] == "I" and found and found[-1][1:] == (at, label[2:]):
            found[-1] = (found[-1][0], at + 1, label[2:])
        elif label != "O":
            found.append((at, at + 1, label[2:]))
    return set(found)


def statistics(training: Sequence[Tagged], test: Sequence[Tagged]) -> np.ndarray:
    """For each test text, the entities that are right, predicted and real, summed over seeds."""
    counts = np.zeros((len(test), 3))
    for seed in SEEDS:
        predicted = iter(predictions(training, test, seed))
        for row, text in enumerate(test):
            own, real = entities([next(predicted) for _ in text]), entities([t[1] for t in text])
            counts[row] += len(own & real), len(own), len(real)
    return counts


def f1(counts: Sequence[float]) -> float:
    right, predicted, real = counts
    return 200 * right / (predicted + real)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("job", help="an entities job with a test split, and a local output")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--real", type=int, default=500)
    parser.add_argument("--lists", type=int, default=2000)
    parser.add_argument("--split", choices=["dev", "test"], default="test")
    options = parser.parse_args()
    job = load_job(Path(options.job), options.set)
    assert job.data
    assert job.output
    folder, table = Path(job.output), read_table(job.data.train)
    real, lists = table[: options.real], table[options.real : options.real + options.lists]

    folder.mkdir(parents=True, exist_ok=True)
    tables = {
        "train": real[DEVELOPMENT_TEXTS:],
        "dev": real[:DEVELOPMENT_TEXTS],
        "lists": lists.drop_columns("text"),
    }
    files = {name: str(folder / f"{name}.parquet") for name in tables}
    for name, own in tables.items():
        parquet.write_table(own, files[name])
    changes = {
        "data": job.data.updated({"train": files["train"], "dev": files["dev"], "test": None}),
        "systems": ["default"],
        "generate": {"input": files["lists"], "output": str(folder / "texts"), "max_failed": 1},
    }
    with Cluster() as cluster:
        run(job.updated(changes), cluster)
    print(export(str(folder / "texts"), str(folder / "texts.conll")))

    test, training = real_texts(read_table(getattr(job.data, options.split))), real_texts(real)
    added = {"raygen's texts": read_conll(folder / "texts.conll"), "the lists": bare_lists(lists)}
    alone = statistics(training, test)
    print("| Added to the real texts | F1 | Gain, with its 95% interval |\n|---|--:|--:|")
    print(f"| nothing | {f1(alone.sum(axis=0)):.2f} | |")
    for name, texts in added.items():
        counts = statistics([*training, *texts], test)
        gain = paired_interval(f1, counts, alone)
        interval = f"{gain.difference:.2f} [{gain.low:.2f}, {gain.high:.2f}]"
        print(f"| {name} | {f1(counts.sum(axis=0)):.2f} | {interval} |")


if __name__ == "__main__":
    main()
