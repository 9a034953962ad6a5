"""Decide which columns are stated plainly, and where each goes in the plain sentences."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from statistics import fmean

from raygen.tasks.records.grounding.claims import SplitText
from raygen.tasks.records.grounding.conventions import COMMON_VALUE, MIN_USES
from raygen.tasks.records.plain import Plain
from raygen.tasks.records.table.columns import MOSTLY_REPEATED
from raygen.tasks.records.table.notation import cell_text
from raygen.tasks.records.table.reading import Examples
from raygen.tasks.records.table.roles import USUALLY, Roles, holds_ids, is_header_of, is_label
from raygen.tasks.records.table.schema import Attribute
from raygen.text.language import language
from raygen.text.words import canonical, is_number, key, mostly, split

Texts = Sequence[SplitText]

_NEARLY_ALWAYS = 0.95  # allows for a few mistyped rows
_MIN_TOLD_SHARE = 0.6  # of a value's texts. Below it, words only happen to go with the column


def plan_plain(
    examples: Examples,
    texts: Texts,
    usable: Collection[str],
    unworded: Collection[tuple[str, str]],
    opens: bool,
) -> tuple[list[Attribute], Plain]:
    """The attributes to state, and the plan for their plain sentences.

    The cut texts have wording for the `usable` attributes, except for the `unworded` values.
    `opens` says that too few of them introduce their subject.
    """
    grammar, roles, table = language(examples.language), examples.roles, examples.codec.table
    opens = opens and ("name" in roles or "kind" in roles)
    columns = {name: _cells(texts, name) for name in table.attributes}
    lower_case = _lower_case_words(texts)
    descriptions = _descriptions(roles, texts, lower_case) if opens else []
    title = roles["name"] if descriptions else None
    # A word that several makers' titles share is an ordinary word, and not the name of a model.
    makers = Counter(word for _, word in set(descriptions))
    lower_case |= {word for word, count in makers.items() if count > 1}
    modifiers = _modifiers(examples, texts) if opens and grammar.head == "last" else []

    attributes, plainly = [], []
    for name, attribute in table.attributes.items():
        if name in usable and not (opens and name in (*roles.values(), *modifiers)):
            attributes.append(attribute)
        elif not opens and examples.decisions[name].only_to_introduce:
            continue
        elif _is_worth_stating(attribute, examples, texts, title):
            attributes.append(_copied(attribute))
            plainly.append(name)

    stated = {attribute.name for attribute in attributes}
    slots = {slot: n for slot, n in _slots(examples, title, columns).items() if n in stated}
    for attribute in attributes:
        if opens and grammar.forms and attribute.name in (slots.get("thing"), slots.get("name")):
            attribute.language, attribute.context_sensitive = examples.language, grammar.forms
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
        if name not in plainly and table.attributes[name].separator is None:
            values[name].append(value)
    return attributes, Plain(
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


def _is_worth_stating(
    attribute: Attribute, examples: Examples, texts: Texts, title: str | None
) -> bool:
    """Whether an attribute that has no usable wording deserves a plain sentence."""
    name, cells = attribute.name, _cells(texts, attribute.name)
    if name in examples.codec.ignored:
        return False
    if name in examples.asked_for or name in examples.roles.values():
        return not (title and name == examples.roles.get("colour") and _is_in(name, title, texts))
    is_boilerplate = len(set(cells)) == 1 and not attribute.keyword
    is_second_kind = is_header_of("kind", name)  # "Clothing" adds nothing to "Coat"
    if not is_label(name) or is_boilerplate or is_second_kind or holds_ids(cells):
        return False
    if not (attribute.copied or attribute.keyword):
        return not all(is_number(key(cell)) for cell in cells) and _is_told_by_words(name, texts)
    # A list whose items the texts seldom repeat holds search keywords, and not facts.
    return not attribute.separator or examples.decisions[name].repeated >= MOSTLY_REPEATED


def _slots(examples: Examples, title: str | None, columns: dict[str, list[str]]) -> dict[str, str]:
    """A kind is the thing itself ("a desk"), or the range that a named thing is in ("desks")."""
    roles, grammar = examples.roles, language(examples.language)
    slots: dict[str, str] = {role: name for role, name in roles.items() if role != "kind"}
    if title:
        slots["thing"] = slots.pop("name")
    if kind := roles.get("kind"):
        # Spanish can put a kind before a name ("la falda Nube"), but only if the texts show that
        # it is a noun for one thing, and not a heading such as "Clothing".
        is_noun = (
            grammar.head == "first"
            and not title
            and examples.decisions[kind].repeated >= USUALLY
            and not mostly("plural" in grammar.form(cell) for cell in columns[kind])
        )
        slots["thing" if is_noun or "name" not in roles else "range"] = kind
    return slots


def _copied(attribute: Attribute) -> Attribute:
    """The attribute with every value copied as it is typed, and a list as one phrase."""
    kept = attribute.model_dump(
        include={"name", "commonest", "statistics", "whole", "repeated_markers"}
    )
    asked_about = [value for value in attribute.worded if not value]  # `name[]`, in a dialogue
    return Attribute(**kept, copied=True, placeholders=1, worded=asked_about)


def _cells(texts: Texts, name: str) -> list[str]:
    return [cell for text in texts if (cell := cell_text(text.values, name))]


def _lower_case_words(texts: Texts) -> set[str]:
    said = (word for text in texts for clause in text.clauses for word in split(clause.text))
    counts = Counter(key(word) for word in said if word.islower() and word.strip().isalpha())
    return {word for word, count in counts.items() if count > 1}


def _descriptions(roles: Roles, texts: Texts, lower_case: set[str]) -> list[tuple[str, str]]:
    """Each word after the maker in a name, with that maker, if names are such descriptions.

    They are if most of them are a maker and then ordinary words, as "Acme Blue Striped Shirt" is.
    """
    if "name" not in roles or "maker" not in roles:
        return []
    rows = [[cell_text(t.values, roles[r]).casefold() for r in ("name", "maker")] for t in texts]
    words = [(maker, key(w)) for name, maker in rows for w in split(name.removeprefix(maker))]
    words = [(maker, word) for maker, word in words if word.isalpha()]
    follow_makers = mostly(maker and name.startswith(maker) for name, maker in rows)
    return words if follow_makers and mostly(word in lower_case for _, word in words) else []


def _is_in(name: str, title: str, texts: Texts) -> bool:
    """Whether a column's values are nearly always part of the title, which then states them."""
    rows = [text.values for text in texts if name in text.values]
    held = [cell_text(row, name).casefold() in cell_text(row, title).casefold() for row in rows]
    return fmean(held or [0]) >= _NEARLY_ALWAYS


def _modifiers(examples: Examples, texts: Texts) -> list[str]:
    """For things with no name, the attributes that texts put before the kind, in their order."""
    roles, owners = examples.roles, examples.codec.table.placeholder_owners
    if "name" in roles:
        return []
    mentions, places = Counter[str](), defaultdict(list)
    for text in texts:
        names = [owners.get(word) for word in text.clauses[0].words]
        mentions.update({name for clause in text.clauses for name in clause.placed})
        before = names[: names.index(roles["kind"])] if roles["kind"] in names else []
        for name in filter(None, set(before)):
            places[name].append(before.index(name) / len(before))
    usual = {n for n in places if len(places[n]) >= USUALLY * mentions[n]} - {roles.get("maker")}
    return sorted(usual, key=lambda name: (fmean(places[name]), name))


def _is_recased(name: str, texts: Texts) -> bool:
    """Whether texts write in lower case the values that the table has with capitals."""
    return mostly(
        cell.lower() in clause.text and not cell.islower()
        for text in texts
        for clause in text.clauses
        if name in clause.placed and (cell := cell_text(text.values, name))
    )


def _is_told_by_words(name: str, texts: Texts) -> bool:
    """Whether most texts of every common value have a word that identifies that value."""
    rows: defaultdict[str, list[set[str]]] = defaultdict(list)
    for text in texts:
        words = {word for clause in text.clauses for word in clause.content}
        rows[canonical(cell_text(text.values, name))].append(words)
    uses = Counter(word for own in rows.values() for words in own for word in words)
    common = [own for value, own in rows.items() if value and len(own) >= COMMON_VALUE * len(texts)]
    for own in common:
        counts = Counter(word for words in own for word in words)
        telling = {w for w, n in counts.items() if n >= max(_NEARLY_ALWAYS * uses[w], MIN_USES)}
        if fmean(not telling.isdisjoint(words) for words in own) < _MIN_TOLD_SHARE:
            return False
    return sum(map(len, common)) >= USUALLY * len(_cells(texts, name))
