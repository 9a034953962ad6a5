"""Tell the user what raygen made of each column."""

from raygen.progress import printable
from raygen.tasks.records.table.reading import Examples

_MAX_LISTED = 5  # values, so that a column's description stays one line


def describe_columns(examples: Examples) -> str:
    return "\n".join(printable(f"  {n}: {_describe(examples, n)}") for n in examples.decisions)


def _describe(examples: Examples, name: str) -> str:
    codec, decision = examples.codec, examples.decisions[name]
    attribute, plain = codec.table.attributes.get(name), codec.plain
    role = next((role for role, column in examples.roles.items() if column == name), None)
    if attribute is None:
        kind = "supports claims, but is not stated" if name in codec.supporting else "ignored"
        reason = decision.reason
        if decision.attribute:
            within = plain and plain.title and role
            reason = "the name holds it" if within else "no wording in the texts follows from it"
        constant = codec.constants.get(name)
        return f"{kind} ({reason})" + (f"; new rows must also have {constant!r}" * bool(constant))

    if plain and name in plain.attributes:
        kind = "stated plainly" + ", without its maker" * (name == plain.title)
        reason = f"it is the {role}" if role else "the texts have no usable wording for it"
    else:
        kind = "copied" if attribute.copied else "paraphrased"
        kind += " list" if attribute.separator else ""
        kind += "" if decision.wanted else ", but not stated as it is not in data.attributes"
        reason = decision.reason
    notes = [f"{kind} ({reason})"]
    if plain and name in plain.values:
        notes.append(f"stated plainly if it is {_listed(plain.values[name])}")
    if attribute.unsaid:
        notes.append(f"left unsaid if it is {_listed(attribute.unsaid)}")
    return "; ".join(notes)


def _listed(values: list[str]) -> str:
    more = len(values) - _MAX_LISTED
    return ", ".join(map(repr, values[:_MAX_LISTED])) + (f" or {more} others" if more > 0 else "")
