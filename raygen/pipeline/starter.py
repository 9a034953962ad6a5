"""A first job file for a table, filled in with what the table shows."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

import pyarrow as pa

from raygen.config import Role, TableShape, Teacher
from raygen.errors import BadRow, Refused
from raygen.pipeline.evaluate.columns import find_text, texts_of
from raygen.pipeline.shapes import find_shape
from raygen.progress import printable
from raygen.storage.location import Location
from raygen.storage.tables import ReadOptions, as_products, longest_column, need_column, read_table
from raygen.tasks.entities.lists import find_entities, read_entities
from raygen.tasks.entities.mentions import find_in_order
from raygen.tasks.records.table.roles import is_header_of
from raygen.tasks.records.table.rows import find_notation
from raygen.tasks.records.teaching.sample import likely_facts

__all__ = ["ReadOptions", "write_job"]

_DOCUMENT_WORDS = 60  # minimum mean length of documents; summaries are at most half as long
_TEXT_WORDS = 4  # the minimum mean length of any kind of text
_SAMPLE_ROWS = 2000
_DESCRIPTION = re.compile(r"descri|body|beschreibung", re.IGNORECASE)
_OF_PRODUCTS: tuple[Role, ...] = ("maker", "colour")

_JOB = """\
# Run it with: raygen run THIS_FILE. Paths start at this file's folder.
task: {task}  # records, entities or summary
data:
{data}
output: {output}  # the model, the scores and report.html go here

# The rest is optional, and shows what is most often changed.
{options}
# speaker: {{epochs: 10}}  # sizes follow the amount of data
# speaker: {{pretrained: google-t5/t5-small}}  # or fine-tune a model from the hub
# resources: {{train: {{workers: 1}}}}
# generate: {{input: new-rows.csv, output: texts}}  # then write a text for each of these rows
"""
_OPTIONS = {
    "records": "# systems: [base, default]  # to compare with a plain beam search",
    "entities": "# systems: [injtype, default]  # to compare with the published model",
    "summary": "# systems: [lead3, default]  # to compare with each document's first sentences",
}
_SPLITS = {
    "dev": (("dev", "valid", "validation", "val"), "to tune on; without it, a tenth of train"),
    "test": (("test",), "to score each system on"),
}
_TEACHER_JOB = """\
# Run it with: raygen run THIS_FILE. Paths start at this file's folder.
task: records
data:
{data}
teacher:  # a language model writes the training texts, and raygen keeps those that pass its check
  model: {model}  # openai:NAME for any OpenAI-compatible server, or hf:NAME to run one here
  base_url: {base_url}  # for openai:, as in http://localhost:8000/v1
  # examples: examples.csv  # a few rows, with texts in the style that you want
  # rows: 500  # how many texts to ask for
  # facts: 3  # for a small model, the most facts to ask for in one text
output: {output}  # the model, the teacher's texts and report.html go here
"""


def write_job(
    train: str,
    job_file: Path,
    target: str | None,
    options: ReadOptions,
    teacher: str | None = None,
    base_url: str | None = None,
) -> str:
    """Write the job file, and return lines that say what was detected."""
    if job_file.exists():
        raise Refused(f"{job_file} exists already: remove it, or name another with --output")
    source = Location.of(train)
    table = read_table(train, replace(options, expected=(target,) if target else ()))
    if base_url and not teacher:
        raise Refused("--base-url is the address of a --teacher: name the model too")
    if table.num_rows and (teacher or not (target or _has_texts(table))):
        return _write_teacher_job(table, source, job_file, target, options, teacher, base_url)
    if not table.num_rows or table.num_columns < 2:
        raise Refused(f"{source} needs rows with an input and its text, in separate columns")
    target = target and need_column(target, table, str(source))
    shape = find_shape(table)
    products = as_products(table, shape)
    task, column, target = _kind(products.slice(0, _SAMPLE_ROWS), target, shape, str(source))
    if task != "records":
        shape = TableShape()

    path = partial(_path, job_file)
    lines = [f"train: {path(source)}", f"target: {_quoted(target)}  # the column of texts to learn"]
    if column:
        lines.append(f"input: {_quoted(column)}")
    for split, (names, meaning) in _SPLITS.items():
        others = (source.parent / source.name.replace("train", name) for name in names)
        beside = next((other for other in others if other != source and other.exists()), None)
        line = f"{split}: {path(beside)}" if beside else f"# {split}: {split}.csv"
        lines.append(f"{line}  # {meaning}")
    lines += [*_reading_lines(options), *_shape_lines(shape)]
    if task == "records" and not find_notation(products):
        lines.append("# The facts to state are those that the texts express, unless you choose:")
        lines.append(f"# attributes: {_listed(n for n in products.column_names if n != target)}")

    content = _JOB.format(
        task=task,
        data="\n".join(f"  {line}" for line in lines),
        output=_quoted(f"runs/{job_file.stem}"),
        options=_OPTIONS[task],
    )
    Location.of(job_file).write_bytes(content.encode())
    found = [f"wrote {job_file}: task {task}, with the texts in {target!r}"]
    if shape.variants:
        found.append(f"{table.num_rows:,} rows are {products.num_rows:,} products (data.variants)")
    if named := [name for name in products.column_names if name not in table.column_names]:
        found.append(f"pairs of columns hold {printable(', '.join(named))} (data.pairs)")
    return "\n".join(found)


def _shape_lines(shape: TableShape) -> Iterator[str]:
    if variants := shape.variants:
        yield "variants:  # a product has several rows, and gets one text"
        if key := variants.key:
            yield f"  key: {_listed(key) if key[1:] else _quoted(key[0])}  # identifies a product"
        if variants.parent:
            yield f"  parent: {_quoted(variants.parent)}  # the key of the row's product"
        product = "its product" if key else "the product above it"
        yield f"  # A row that leaves all of these columns empty continues {product}:"
        yield f"  product_columns: {_listed(variants.product_columns)}"
        yield f"  options: {_listed(variants.options)}  # columns to list over a product's rows"
    if shape.pairs:
        yield "pairs:  # one column names an attribute, and the other holds its value"
        yield from (f"  {_quoted(name)}: {_quoted(value)}" for name, value in shape.pairs.items())


def _kind(
    table: pa.Table, target: str | None, shape: TableShape, file: str
) -> tuple[str, str | None, str]:
    """The task, its input column if it has just one, and the column of texts."""
    rest = table.drop_columns([target] if target else [])
    with suppress(Refused):
        lists = find_entities(rest, None, file)
        texts = target or find_text(table, [lists], file, "--target")
        if fmean(map(_has_entities, table[lists].to_pylist(), texts_of(table, texts))) > 0.5:
            return "entities", lists, texts
    # A shop's titles and keywords are prose too, and could be mistaken for summaries.
    is_shop = any(is_header_of(role, name) for name in table.column_names for role in _OF_PRODUCTS)
    if not target and (is_shop or not shape.is_flat):
        described = [
            n for n in table.column_names if _DESCRIPTION.search(n) and _is_prose(table, n)
        ]
        # Where few products have a text yet, their tags can add up to more than the texts.
        if described and (longest_column(table) in described or not shape.is_flat):
            return "records", None, longest_column(table.select(described))
    if not shape.is_flat:
        return "records", None, target or find_text(table, [], file, "--target")
    longest = longest_column(rest)
    with suppress(Refused):
        summary = target or find_text(table, [longest], file, "--target")
        length = _words(table, summary)
        if length >= _TEXT_WORDS and _words(table, longest) >= max(_DOCUMENT_WORDS, 2 * length):
            return "summary", longest, summary
    return "records", None, target or find_text(table, [], file, "--target")


def _has_texts(table: pa.Table) -> bool:
    """Whether any column could hold texts. Long names and whole records are inputs."""
    notation = find_notation(table)
    rest = [name for name in table.column_names if name != notation]
    could_be = (name for name in rest if not is_header_of("name", name))
    return bool(notation and len(rest) == 1) or any(_is_prose(table, name) for name in could_be)


def _write_teacher_job(
    table: pa.Table,
    source: Location,
    job_file: Path,
    target: str | None,
    options: ReadOptions,
    teacher: str | None,
    base_url: str | None,
) -> str:
    if teacher:
        Teacher.parse({"model": teacher, "base_url": base_url}, "--teacher")
    shape = find_shape(table)
    table = as_products(table, shape)
    lines = [f"train: {_path(job_file, source)}", *_reading_lines(options), *_shape_lines(shape)]
    if target:
        table = table.drop_columns(target := need_column(target, table, str(source)))
        lines.append(f"target: {_quoted(target)}  # these texts are not used")
    filled = [name for name in table.column_names if any(texts_of(table, name))]
    facts = _listed(likely_facts(table.select(filled).slice(0, _SAMPLE_ROWS)))
    lines.append("# The facts to state, in order. Only these columns are sent to the teacher:")
    lines.append(f"attributes: {facts}")
    content = _TEACHER_JOB.format(
        data="\n".join(f"  {line}" for line in lines),
        model=_quoted(teacher or ""),
        base_url=_quoted(base_url) if base_url else "null",
        output=_quoted(f"runs/{job_file.stem}"),
    )
    Location.of(job_file).write_bytes(content.encode())
    if teacher:
        return f"wrote {job_file}: {teacher} will write the training texts, from {facts}"
    return (
        f"wrote {job_file}: {source} seems to have no texts, so name a language model to write "
        "them in teacher.model. If it does have texts, start again with --target"
    )


def _path(job_file: Path, location: Location) -> str:
    local = os.path.relpath(location.path, job_file.absolute().parent)
    return _quoted(local if location.is_local else str(location))


def _reading_lines(options: ReadOptions) -> list[str]:
    lines = [f"encoding: {_quoted(options.encoding)}"] * (
        options.encoding != ReadOptions().encoding
    )
    return lines + ([f"delimiter: {_quoted(options.delimiter)}"] if options.delimiter else [])


def _has_entities(cell: object, text: str) -> bool:
    """Whether the text mentions them all, since a size such as "W: 40 cm" also parses as a list."""
    with suppress(BadRow):
        return find_in_order([mention for mention, _ in read_entities(cell)], text) is not None
    return False


def _is_prose(table: pa.Table, column: str) -> bool:
    """Unlike a column such as "Body shape". Only the cells that are filled count."""
    lengths = [len(text.split()) for text in texts_of(table, column) if text]
    return bool(lengths) and fmean(lengths) >= _TEXT_WORDS


def _words(table: pa.Table, column: str) -> float:
    return fmean(len(text.split()) for text in texts_of(table, column))


def _listed(names: Iterable[str]) -> str:
    return f"[{', '.join(map(_quoted, names))}]"


def _quoted(text: str) -> str:
    """The text as a one-line YAML string, whatever characters it holds."""
    return json.dumps(text, ensure_ascii=not re.fullmatch(r"[\w -~]*", text))
