"""Decide which columns are stated plainly, and where each goes in the plain sentences."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import NamedTuple

from raygen.tasks.records.codec import Codec
from raygen.tasks.records.grounding.claims import Clause
from raygen.tasks.records.plain import Plain
from raygen.tasks.records.table.notation import cell_text
from raygen.tasks.records.table.reading import Examples
from raygen.tasks.records.table.roles import Roles, holds_codes, is_header_of, is_label
from raygen.tasks.records.table.schema import Attribute
from raygen.text.language import language
from raygen.text.words import canonical, is_number, key, split

Texts = Sequence[Sequence[Clause]]

_MOSTLY = 0.7  # of a list's items; texts that repeat fewer take it for keywords, not for facts


class Layout(NamedTuple):
    attributes: list[Attribute]
    plain: Plain


def plan_plain(
    examples: Examples,
    codec: Codec,
    texts: Texts,
    *,
    opens: bool,
    unusable: Collection[str],
    unworded: Collection[tuple[str, str]],
    unexpressed: Collection[str],
) -> Layout:
    """The cut texts seldom state the `unusable` attributes, or the `unworded` values.

    They seemed to paraphrase the `unexpressed` ones, but no wording follows from those.
    """
    grammar, roles = language(examples.language), examples.roles
    opens = opens and ("name" in roles or "kind" in roles)
    columns = {a.name: _cells(texts, a.name) for a in codec.attributes}
    lower_case = _lower_case_words(texts)
    title = roles["name"] if opens and _is_title(roles, texts, lower_case) else None
    lower_case |= _shared_by_makers(roles, texts) if title else set()
    modifiers = _modifiers(codec, roles, texts) if opens and grammar.head == "last" else []
    identifying = {*roles.values(), *modifiers}

    def is_stated_plainly(attribute: Attribute) -> bool:
        name, decision = attribute.name, examples.decisions[attribute.name]
        if name in codec.ignored:
            return False
        if name in examples.asked_for or name in roles.values():
            return not (title and name == roles.get("colour") and _is_within(name, title, texts))
        cells = columns[name]
        is_boilerplate = len(set(cells)) == 1 and not attribute.keyword
        is_second_kind = is_header_of("kind", name)  # "Clothing" adds nothing to "Coat"
        if not is_label(name) or is_boilerplate or is_second_kind or holds_codes(cells):
            return False
        if not (attribute.copied or attribute.keyword):
            is_measure = all(is_number(key(cell)) for cell in cells)
            return not is_measure and _is_told_by_words(name, texts)
        return not attribute.separator or decision.repeated >= _MOSTLY

    attributes, plainly = [], []
    for attribute in codec.attributes:
        name = attribute.name
        if name not in {*unusable, *unexpressed} and not (opens and name in identifying):
            attributes.append(attribute)
        elif not opens and examples.decisions[name].only_to_introduce:
            continue
        elif is_stated_plainly(attribute):
            attributes.append(_copied(attribute))
            plainly.append(name)

    stated = {attribute.name for attribute in attributes}
    slots = {
        slot: name for slot, name in _slots(examples, title, columns).items() if name in stated
    }
    for attribute in attributes:
        if opens and grammar.forms and attribute.name in (slots.get("thing"), slots.get("name")):
            attribute.language, attribute.bending = examples.language, grammar.forms
        if grammar.people and attribute.name in plainly and attribute.name == slots.get("audience"):
            known = dict.fromkeys(columns[attribute.name])
            attribute.unsaid = [v for v in known if not grammar.names_people(v)]

    within = [slots.get(slot) for slot in ("thing", "range", "colour", "audience")] + modifiers
    recased = [a.name for a in attributes if a.name in within or _is_recased(a.name, texts)]
    proper = (slots.get("name"), slots.get("maker"))
    recased = [name for name in recased if name not in proper] if opens and grammar.forms else []
    for name in recased:
        is_common_noun = name != title and name in (slots.get("thing"), slots.get("audience"))
        if is_common_noun or all(map(str.isupper, columns[name])):
            lower_case |= {key(word) for cell in columns[name] for word in split(cell)}
    values: defaultdict[str, list[str]] = defaultdict(list)
    for name, value in sorted(unworded):
        if name not in plainly and codec.table.attributes[name].separator is None:
            values[name].append(value)
    plain = Plain(
        language=examples.language,
        slots=slots,
        opens=opens,
        modifiers=[name for name in modifiers if name in plainly],
        attributes=plainly,
        values=values,
        title=title,
        recased=recased,
        lower_case=sorted(lower_case) if recased else [],
    )
    return Layout(attributes, plain)


def _slots(examples: Examples, title: str | None, columns: dict[str, list[str]]) -> dict[str, str]:
    """A kind is the thing itself ("a desk"), or the range that a named thing is in ("desks")."""
    roles, grammar = examples.roles, language(examples.language)
    slots: dict[str, str] = {role: name for role, name in roles.items() if role != "kind"}
    if title:
        slots["thing"] = slots.pop("name")
    if kind := roles.get("kind"):
        # "The desk Alder" is not English. Elsewhere, the copy must show that a kind is a noun
        # for one thing, and not a heading such as "Clothing".
        is_noun = (
            grammar.head == "first"
            and not title
            and examples.decisions[kind].repeated >= 0.5
            and fmean("plural" in grammar.form(cell) for cell in columns[kind]) < 0.5
        )
        slots["thing" if is_noun or "name" not in roles else "range"] = kind
    return slots


def _copied(attribute: Attribute) -> Attribute:
    """With every value said as it is typed, a list as one phrase."""
    kept = attribute.model_dump(
        include={"name", "commonest", "habits", "whole", "repeated_markers"}
    )
    asked_about = [value for value in attribute.worded if not value]  # `name[]`, in a dialogue
    return Attribute(**kept, copied=True, placeholders=1, worded=asked_about)


def _cells(texts: Texts, name: str) -> list[str]:
    return [cell for clauses in texts if (cell := cell_text(clauses[0].values, name))]


def _lower_case_words(texts: Texts) -> set[str]:
    said = (word for clauses in texts for clause in clauses for word in split(clause.text))
    counts = Counter(key(word) for word in said if word.islower() and word.strip().isalpha())
    return {word for word, count in counts.items() if count > 1}


def _is_title(roles: Roles, texts: Texts, lower_case: Collection[str]) -> bool:
    """Whether names are a maker followed by ordinary words, as in "Acme Blue Striped Shirt"."""
    if "name" not in roles or "maker" not in roles:
        return False
    rests = []
    for values in (clauses[0].values for clauses in texts):
        name, maker = (cell_text(values, roles[role]).casefold() for role in ("name", "maker"))
        if maker and name.startswith(maker):
            rests.append(name.removeprefix(maker))
    words = [key(word) for rest in rests for word in split(rest) if word.strip().isalpha()]
    ordinary = sum(word in lower_case for word in words)
    return len(rests) >= len(texts) / 2 and ordinary > len(words) / 2


def _shared_by_makers(roles: Roles, texts: Texts) -> set[str]:
    """A word in the titles of several makers is an ordinary one, and not the name of a model."""
    makers: defaultdict[str, set[str]] = defaultdict(set)
    for values in (clauses[0].values for clauses in texts):
        name, maker = (cell_text(values, roles[role]).casefold() for role in ("name", "maker"))
        for word in split(name.removeprefix(maker)):
            makers[key(word)].add(maker)
    return {word for word, own in makers.items() if len(own) > 1 and word.isalpha()}


def _is_within(name: str, title: str, texts: Texts) -> bool:
    """Whether a column was evidently picked out of the titles, which then state it better."""
    rows = [clauses[0].values for clauses in texts if name in clauses[0].values]
    held = [cell_text(row, name).casefold() in cell_text(row, title).casefold() for row in rows]
    return bool(held) and fmean(held) >= 0.95


def _modifiers(codec: Codec, roles: Roles, texts: Texts) -> list[str]:
    """For things with no name, the attributes that texts put before the kind, in their order."""
    if "name" in roles or "kind" not in roles:
        return []
    owners, kind = codec.table.placeholder_owners, roles["kind"]
    mentions, places = Counter[str](), defaultdict(list)
    for clauses in texts:
        names = [owners.get(word) for word in clauses[0].words]
        mentions.update({name for clause in clauses for name in clause.placed})
        before = names[: names.index(kind)] if kind in names else []
        for name in filter(None, set(before)):
            places[name].append(before.index(name) / len(before))
    usual = [n for n in places if len(places[n]) >= mentions[n] / 2 and n != roles.get("maker")]
    return sorted(usual, key=lambda name: (fmean(places[name]), name))


def _is_recased(name: str, texts: Texts) -> bool:
    """Whether texts write in lower case the values that the table has with capitals."""
    lowered = [
        cell.lower() in clause.text and not cell.islower()
        for clauses in texts
        for clause in clauses
        if name in clause.placed and (cell := cell_text(clause.values, name))
    ]
    return bool(lowered) and fmean(lowered) >= 0.5


def _is_told_by_words(name: str, texts: Texts) -> bool:
    """Whether most texts of every common value have a word that gives that value away."""
    rows: defaultdict[str, list[set[str]]] = defaultdict(list)
    for clauses in texts:
        words = {word for clause in clauses for word in clause.content}
        rows[canonical(cell_text(clauses[0].values, name))].append(words)
    uses = Counter(word for own in rows.values() for words in own for word in words)
    common = [own for value, own in rows.items() if value and len(own) >= len(texts) / 20]
    for own in common:
        counts = Counter(word for words in own for word in words)
        telling = {word for word, count in counts.items() if count >= max(0.95 * uses[word], 5)}
        if fmean(not telling.isdisjoint(words) for words in own) < 0.6:
            return False
    return sum(map(len, common)) >= len(_cells(texts, name)) / 2
