"""Read a job's tables as examples, and decide what each column is to the texts."""

import logging
import random
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from raygen.config import Data
from raygen.errors import Refused, suggest
from raygen.storage.tables import find_column
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.table.columns import Decision, decide
from raygen.tasks.records.table.notation import ACT, Value, cell_text
from raygen.tasks.records.table.roles import USUALLY, Roles, find_roles, holds_ids
from raygen.tasks.records.table.schema import Attribute
from raygen.tasks.records.table.splits import Example, Split, by_input
from raygen.tasks.records.table.usage import learn_usage
from raygen.tasks.splits import hold_out, require_enough
from raygen.text.language import ENGLISH, detect_language
from raygen.text.markup import visible
from raygen.text.words import canonical, key, split

log = logging.getLogger(__name__)

_MAX_SAMPLED_INPUTS = 3000  # more would only make the decisions about columns slower
_MIN_TEXT_WORDS = 3  # on average. Shorter texts are codes or labels, and need no introduction
_LINE_END = re.compile(r"(?<=[^\s.!?:;,。])[ \t]*\n\s*(?=[^\sa-z])")


@dataclass(frozen=True)
class Examples:
    file: str
    codec: Codec  # without its words
    training: list[Example]
    validation: list[Example]  # the development examples, cut as the training examples are
    development: list[Example]
    language: str
    decisions: dict[str, Decision]
    roles: Roles
    asked_for: frozenset[str]  # the columns that the job itself names as facts
    constants: dict[str, str]  # the columns that never vary, with their values
    row_words: Mapping[frozenset[tuple[str, Value]], set[str]]  # in any column, for each input
    licences: dict[str, list[str]] = field(default_factory=dict)  # for `Wordings`


def read_examples(data: Data, seed: int) -> Examples:
    rng = random.Random(seed)
    table = _read(data.train, data)
    data = _spelled_as(table, data)
    decisions = _decide(table, data, rng)
    columns = {n: [c for v, _ in table.examples if (c := cell_text(v, n))] for n in table.names}
    roles = _roles(table, data, columns, decisions) if data.grounded else {}
    for role, name in roles.items():
        decisions[name] = _with_role(decisions[name], role, data)
    attributes = [decision.attribute for decision in decisions.values() if decision.attribute]
    names = [attribute.name for attribute in attributes]
    stated = [name for name, decision in decisions.items() if decision.wanted and name in names]
    if not set(stated) - {ACT}:
        raise Refused(
            f"the texts in {data.target!r} express none of the columns of {table.file}: check "
            "data.target, or name the facts in data.roles, data.copied and data.paraphrased"
        )

    training = table.with_only(names)
    supporting = [n for n in table.names if columns[n] and not holds_ids(columns[n])]
    row_words: defaultdict[frozenset[tuple[str, Value]], set[str]] = defaultdict(set)
    for (values, _), (row, _) in zip(training, table.examples, strict=True):
        cells = " ".join(cell_text(row, name) for name in supporting)
        row_words[frozenset(values.items())].update(map(key, split(cells)))
    if data.dev:
        development = _read(data.dev, data).with_only(names)
        if not any(values for values, _ in development):
            raise Refused(f"data.dev has none of the attributes {', '.join(names)}")
    else:
        training, development = (
            [(values, text) for values, texts in part for text in texts]
            for part in hold_out(by_input(training), rng)
        )
    pairs = [(values, split(text)) for values, text in training]
    code = detect_language(text for _, text in training)
    learn_usage(attributes, pairs, plain=not data.mend)
    for attribute in attributes:
        if attribute.name in roles.values():
            attribute.never_copied = []  # it is stated even if the texts tend to omit it
    constants = {
        name: cells[0]
        for name, cells in columns.items()
        if len(set(map(canonical, cells))) == 1 and len(cells) >= USUALLY * len(table.examples)
    }
    codec = Codec(
        attributes=attributes,
        ignored=[name for name in dict.fromkeys(table.names + table.columns) if name not in stated],
        supporting=supporting,
        constants={name: value for name, value in constants.items() if name not in names},
        input_column=table.input_column,
        english=code == ENGLISH,
        checks_claims=data.grounded,
    )
    return Examples(
        file=table.file,
        codec=codec,
        training=training,
        validation=development,
        development=development,
        language=code,
        decisions=decisions,
        roles=roles,
        asked_for=frozenset([*(data.attributes or ()), *data.copied, *data.paraphrased]),
        constants=constants,
        row_words=row_words,
    )


def _read(path: str, data: Data) -> Split:
    """Texts lose their markup, and a heading or an item of a list becomes a sentence."""
    table = Split.read(path, data)
    texts = [(values, _LINE_END.sub(". ", visible(text))) for values, text in table.examples]
    if not (worded := [(values, text) for values, text in texts if text.strip()]):
        raise Refused(f"the texts of {table.file} are only markup: check data.target")
    if bare := len(texts) - len(worded):
        log.warning("Skipped %d of the rows of %s, whose texts are only markup", bare, table.file)
    return replace(table, examples=worded)


def _spelled_as(table: Split, data: Data) -> Data:
    """The job's settings, with each column's name spelled as in the table."""

    def spelled(key: str, name: str) -> str:
        if (found := find_column(name, table.names)) is None:
            known = suggest(name, table.names)
            raise Refused(f"data.{key}: {table.file} has no attribute {name!r}; {known}")
        return found

    lists = {
        key: [spelled(key, name) for name in names]
        for key in ("attributes", "copied", "paraphrased")
        if (names := getattr(data, key))
    }
    roles = {role: name and spelled("roles", name) for role, name in data.roles.items()}
    data = data.updated(lists | {"roles": roles})
    if both := set(data.copied) & set(data.paraphrased):
        raise Refused(f"{min(both)!r} is in both data.copied and data.paraphrased")
    return data


def _decide(table: Split, data: Data, rng: random.Random) -> dict[str, Decision]:
    wanted = {ACT, *(data.attributes or table.names), *data.copied, *data.paraphrased}
    wanted.update(filter(None, data.roles.values()))
    # Of two columns that say the same, the first is taken to be the one expressed.
    names = sorted(table.names, key=lambda name: name not in wanted)
    groups = by_input(table.with_only(names))
    require_enough(len(groups))
    sample = rng.sample(groups, min(len(groups), _MAX_SAMPLED_INPUTS))
    decisions = decide(names, [(v, split(rng.choice(texts))) for v, texts in sample], data)
    return {each.name: replace(each, wanted=each.name in wanted) for each in decisions}


def _roles(
    table: Split, data: Data, columns: Mapping[str, Sequence[str]], decisions: dict[str, Decision]
) -> Roles:
    if fmean(len(split(text)) for _, text in table.examples) < _MIN_TEXT_WORDS:
        return {}
    taken = (ACT, *data.roles.values())
    free = {n: cells for n, cells in columns.items() if decisions[n].wanted and n not in taken}
    found = find_roles(free, {name: decisions[name].repeated for name in free})
    return {role: name for role, name in (found | data.roles).items() if name}


def _with_role(decision: Decision, role: str, data: Data) -> Decision:
    """A name, a maker or a kind is always copied, since new rows will have new ones."""
    attribute, name = decision.attribute, decision.name
    is_open = role in ("name", "maker", "kind") and name not in data.paraphrased
    if attribute and (attribute.copied or not is_open):
        return decision
    copied = Attribute(name=name, copied=True)
    return replace(decision, attribute=copied, only_to_introduce=role in ("colour", "audience"))
