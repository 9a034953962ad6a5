"""Have a job's teacher write its training texts, and turn it into an ordinary job on those."""

import logging
import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from raygen.cluster.connection.session import Cluster
from raygen.config import Data, Job, Teacher
from raygen.errors import Failed, Refused
from raygen.pipeline import bulk
from raygen.progress import printable
from raygen.speakers.replies import Usage, total_tokens
from raygen.storage.location import Location, fingerprint
from raygen.storage.output_folder import OutputFolder, as_parquet
from raygen.storage.tables import TableSource, as_products, read_table
from raygen.tasks.records.table.notation import Value, quoted
from raygen.tasks.records.table.splits import Example
from raygen.tasks.records.teaching.choice import choose, mentions_an_empty_column, unwritten
from raygen.tasks.records.teaching.joining import joined
from raygen.tasks.records.teaching.sample import Sample
from raygen.tasks.records.teaching.texts import as_table, read_texts, write_texts
from raygen.tasks.splits import read_options
from raygen.tasks.systems import open_system

log = logging.getLogger(__name__)

# Shares of `teacher.rows`. The later rounds ask for what the texts that passed do not yet cover.
_ROUNDS = (0.6, 0.2, 0.2)
_MIN_TEXTS = 12  # enough to train on once a tenth is held out
_MAX_LISTED = 8  # values in a message
_CHANGE_NO_TEXT = ("base_url", "concurrency", "budget")


def taught(job: Job, cluster: Cluster, *, overwrite: bool = False) -> Job:
    """The job with the teacher's texts as its training data. Without a teacher, it is unchanged.

    `overwrite` lets go of replies that were paid for under other settings, but never of texts.csv.
    """
    if job.teacher is None:
        return job
    assert job.data
    assert job.output
    data, output = job.data, Location.of(job.output)
    sample = Sample.read(data, job.seed)
    file, recipe_file = output / "teacher" / "texts.csv", output / "teacher" / "settings.json"
    recipe = _recipe(job.teacher, sample)
    if not file.exists():
        options = bulk.Options(job.resources.generate, max_failed=None, overwrite=overwrite)
        texts = _Rounds(job, job.teacher, sample, cluster, file.parent, options).write()
        recipe_file.write_json(recipe)
        write_texts(file, as_table(texts, sample.facts, data.target))
    elif recipe_file.exists():
        _require_same(recipe_file.read_json(), recipe, file)

    texts = read_texts(file, sample.facts, data.target)
    _require_coverage(sample, texts, str(file))
    more = joined(sample, texts, random.Random(job.seed)) if job.teacher.facts else []
    log.info("Training on the %d texts in %s, which you may edit", len(texts), file)
    # The other columns are there, empty, so that the model knows to leave them alone.
    table = as_table(texts + more, sample.facts + sample.others, data.target)
    train = output / "_steps" / "teacher-pairs.parquet"
    train.write_bytes(as_parquet(table, {}))
    changes = {"train": train.uri, "input": None, "attributes": sample.facts}
    flat = _flattened(data, train.parent / "teacher-dev.parquet")
    return job.model_copy(update={"teacher": None, "data": flat.updated(changes)})


def _flattened(data: Data, dev: Location) -> Data:
    """The teacher's table has one row for each text, so the development table must be flat too."""
    if data.dev and not data.shape.is_flat:
        products = as_products(read_table(data.dev, read_options(data)), data.shape)
        dev.write_bytes(as_parquet(products, {}))
        data = data.updated({"dev": dev.uri})
    return data.updated({"variants": None, "pairs": {}})


@dataclass
class _Rounds:
    """Each round of requests is a bulk run into a folder of its own, and so resumes as one does."""

    job: Job
    teacher: Teacher
    sample: Sample
    cluster: Cluster
    folder: Location
    options: bulk.Options
    tokens: int = 0  # that the rounds so far have cost

    def write(self) -> list[Example]:
        sample, teacher = self.sample, self.teacher
        parts = (part for row in sample.rows for part in sample.parts(row, teacher.facts))
        unasked = {frozenset(part.items()): part for part in parts}
        kept: list[Example] = []
        asked: list[dict[str, Value]] = []
        for number in range(1, len(_ROUNDS) + 1):
            count = round(sum(_ROUNDS[:number]) * teacher.rows) - len(asked)
            passed = {frozenset(row.items()): row for row, _ in kept}
            failed = [row for row in asked if frozenset(row.items()) not in passed]
            rows = choose(sample, list(unasked.values()), count, list(passed.values()), failed)
            if not rows:
                break
            for row in rows:
                del unasked[frozenset(row.items())]
            log.info("teacher, round %d of %d: %d rows", number, len(_ROUNDS), len(rows))
            kept += self._ask(rows, self.folder / f"round-{number}")
            asked += rows
            if not kept:
                break  # more requests would only cost more
        log.info("%d of the teacher's %d texts passed the check", len(kept), len(asked))
        unstated, too_few = _unstated(sample, kept), len(kept) < _MIN_TEXTS
        if too_few or unstated:
            lack = f"training needs {_MIN_TEXTS}" if too_few else f"none has {', '.join(unstated)}"
            raise Failed(
                f"{len(kept)} of the teacher's {len(asked)} texts passed the check, and {lack}. "
                f"See why with `raygen show {self.folder / 'round-1'}`. Give teacher.examples, ask "
                "for fewer facts at once with teacher.facts, or leave some out of data.attributes"
            )
        return kept

    def _ask(self, rows: Sequence[dict[str, Value]], folder: Location) -> list[Example]:
        """The rows whose texts pass, with those texts."""
        sample = self.sample
        input = self.folder / "_rows" / f"{folder.name}.parquet"
        input.write_bytes(as_parquet(as_table([(row, "") for row in rows], sample.facts, None), {}))
        spec = open_system(self.teacher.model, decode=self._settings(), attributes=sample.facts)
        summary = bulk.generate(
            spec, input.uri, folder.uri, cluster=self.cluster, options=self.options
        )
        self.tokens += total_tokens(Usage(summary.usage))
        results = OutputFolder(folder).read_rows(len(rows), ["generated_text", "status"])
        return [
            (row, result["generated_text"])
            for row, result in zip(rows, results.to_pylist(), strict=True)
            if result["status"] == "ok"
            and not mentions_an_empty_column(sample, row, result["generated_text"])
        ]

    def _settings(self) -> dict[str, Any]:
        """The budget is for all the rounds together."""
        checker = self.job.checker.model
        settings = ({"checker": checker} if checker else {}) | self.teacher.settings
        if budget := self.teacher.decode.budget:
            return settings | {"budget": max(budget - self.tokens, 1)}
        return settings


def _recipe(teacher: Teacher, sample: Sample) -> dict[str, Any]:
    """What the texts were asked for with. The table's rows are no part of it, so it may grow."""
    settings = {key: v for key, v in teacher.settings.items() if key not in _CHANGE_NO_TEXT}
    examples = settings.pop("examples", None)
    return teacher.model_dump(include={"model", "rows", "facts"}) | {
        "examples": examples and TableSource.open(examples).digest(),
        "decode": fingerprint(settings),
        "attributes": sorted(sample.facts),
    }


def _require_same(earlier: dict[str, Any], recipe: dict[str, Any], file: Location) -> None:
    if changed := [key for key in recipe if earlier.get(key) != recipe[key]]:
        raise Refused(
            f"{file} was written with other settings of the teacher ({', '.join(changed)}). It may "
            "hold your edits, so raygen never replaces it: move or delete it to ask the teacher "
            f"again, or delete {file.parent / 'settings.json'} to train on it as it is"
        )


def _unstated(sample: Sample, texts: Sequence[Example]) -> list[str]:
    return [name for name in sample.facts if not any(name in row for row, _ in texts)]


def _require_coverage(sample: Sample, texts: Sequence[Example], file: str) -> None:
    if unstated := _unstated(sample, texts):
        raise Refused(
            f"no row of {file} has {', '.join(unstated)}, so the model would never state it: add "
            "some rows that do, or leave it out of data.attributes"
        )
    if lacking := unwritten(sample, (row for row, _ in texts)):
        log.info(
            "No text has %d of the table's values, such as %s. Unless the model copies their "
            "column, their rows will be errors until you add texts for them",
            len(lacking),
            printable(", ".join(quoted(*item) for item in lacking[:_MAX_LISTED])),
        )
