"""Slot errors in texts written for E2E inputs, found by patterns that no model of raygen uses.

    python benchmarks/slot_errors.py GENERATED [--rows]

The measure is that of Dušek, Howcroft and Rieser (2019): facts missing, added, wrong or repeated,
over the number of facts in the inputs. The patterns are this file's own. docs/metrics.md has the
rules and the agreement with the published rates.
"""

import argparse
import re
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean

from raygen.errors import BadRow, Failed, Refused
from raygen.pipeline.evaluate import read_outputs
from raygen.storage.tables import find_column
from raygen.tasks.records.table.notation import parse_record

KINDS = ("missing", "added", "wrong", "repeated")

YOUNG = r"(?:family|families|kids?|child|childrens?)"
FOR_YOUNG = (
    rf"(?:{YOUNG} (?:friendly|oriented|orientated)"
    r"|family (?:place|venue|atmosphere|environment|dining|establishment)"
    r"|(?:for|to|with|welcomes?|welcoming|allows?|accepts?|bring|take)"
    rf" (?:(?:the|your|all|whole|entire|small|young) )*{YOUNG}(?: friendly)?"
    rf"|{YOUNG} (?:are |is )?(?:welcomed?|allowed))"
)
NOT = (
    r"(?:not|non|none|no|never|\w+n't|cannot) (?:(?:a|an|the|very|so|too|really|considered|known"
    r"|as|to|be|being|place|good|great|best|suitable|recommended|ideal|friendly|open|cater"
    r"|appropriate|intended|offer|have|provide) )*"
)
PRICE = r"(?:price[ds]?|pricing|costs?|costing)"
RATING = (
    r"(?:(?:customer|costumer|consumer)s? )?(?:service |satisfaction )?"
    r"(?:ratings?|rated|rates?|review(?:s|ed)?)"
)
LINK = r"(?:(?:ranges?|is|are|of|it|them|as|a|an|that|which|in|the|very|quite|fairly|rather) )*"


def graded(noun: str, grades: str) -> str:
    """Match a grade before its noun, or after it unless the grade belongs to the next noun."""
    after = rf"{noun} {LINK}(?:{grades})(?! (?:{PRICE}|{RATING})\b)"
    return rf"(?:{grades}) (?:ranged? |in )?{noun}|{after}"


def stars(number: str) -> str:
    return rf"(?:{number})(?: stars?)? (?:out of|out|of) (?:5|five)(?: stars?)?"


def bare_stars(number: str) -> str:
    return rf"(?<!of )(?:{number}) stars?|{RATING} {LINK}(?:{number})(?! (?:out|of)\b)"


# Tried in order, on lower-case text with spaces for hyphens. A phrase is used up by its first
# match, so "not family friendly" is not also "family friendly".
PATTERNS = [
    ("eatType", "coffee shop", r"coffee ?(?:shop|house)s?|caf[eé]"),
    ("eatType", "pub", r"pubs?"),
    ("eatType", "restaurant", r"restaurants?"),
    ("familyFriendly", "no", rf"{NOT}{FOR_YOUNG}|no {YOUNG}(?: allowed)?|{YOUNG} unfriendly"),
    ("familyFriendly", "no", rf"{YOUNG} (?:are not|aren't) (?:welcomed?|allowed|permitted)"),
    ("familyFriendly", "no", r"adults? (?:only|oriented|orientated)|for adults(?: only)?"),
    ("familyFriendly", "yes", FOR_YOUNG),
    ("customer rating", "low", stars("1|one")),
    ("customer rating", "average", stars("3|three")),
    ("customer rating", "high", stars("5|five")),
    ("customer rating", "low", bare_stars("1|one")),
    ("customer rating", "average", bare_stars("3|three")),
    ("customer rating", "high", bare_stars("5|five")),
    ("priceRange", "moderate", r"£? ?20 (?:pounds )?(?:to |and )?£? ?25"),
    ("priceRange", "cheap", r"(?:less than|under|below) £? ?(?:20|twenty)|£?20 or less"),
    ("priceRange", "high", r"(?:more than|over|above) £? ?(?:30|thirty)|£?30 or more"),
    ("customer rating", "low", graded(RATING, "below average|low(?:ly|er)?|poor(?:ly)?|bad")),
    ("customer rating", "high", graded(RATING, "above average|high(?:ly|er)?|well|top")),
    ("customer rating", "high", graded(RATING, "good|great|excellent")),
    ("customer rating", "average", graded(RATING, "average(?:ly)?|moderate(?:ly)?|medium|decent")),
    ("priceRange", "cheap", graded(PRICE, "(?:below|lower than|less than) average|low(?:er)?")),
    ("priceRange", "cheap", r"cheap(?:ly|er)?|inexpensive|affordabl[ey]|not (?:very )?expensive"),
    ("priceRange", "high", graded(PRICE, "(?:above|higher than) average|high(?:ly|er)?")),
    ("priceRange", "high", r"expensive|pricey|costly|high end|upscale"),
    ("priceRange", "moderate", graded(PRICE, "moderate(?:ly)?|average(?:ly)?|reasonabl[ey]")),
    ("priceRange", "moderate", graded(PRICE, "mid|medium") + "|mid range"),
    ("area", "riverside", r"river ?(?:side|front|bank)?|water ?(?:front|side)"),
    ("area", "city centre", r"(?:city|town)(?:'s)? cent(?:re|er)|downtown"),
    ("area", "city centre", r"(?:cent(?:re|er)|heart|middle) of (?:the )?(?:city|town)"),
    ("food", "Fast food", r"fast ?food"),
    ("food", "English", r"english|british"),
    *(("food", food, food.lower()) for food in ("Chinese", "French", "Indian", "Italian")),
    ("food", "Japanese", r"japanese"),
]

# The data has two scales for price and two for rating, and its writers use either for the other.
GRADES = {
    "less than £20": "cheap",
    "£20-25": "moderate",
    "more than £30": "high",
    "1 out of 5": "low",
    "3 out of 5": "average",
    "5 out of 5": "high",
}

# What precedes a name. With the input's own names removed, a capital here starts another name.
NAME_AFTER = {
    "near": r"\b(?i:near|near to|close to|next to) (?:[Tt]he )?",
    "name": r"\b(?i:called|named) (?:[Tt]he )?",
}
USED = "#"


@dataclass(frozen=True)
class Fault:
    kind: str
    attribute: str


def slot_errors(mr: str, text: str) -> list[Fault]:
    """What is wrong with `text` as a statement of `mr`, such as `name[Ada's], food[Thai]`."""
    facts = {key: GRADES.get(value, value) for key, value in parse_record(mr).values.items()}
    said = read_mentions(facts, text)
    faults = [Fault("missing", attribute) for attribute in facts if not said[attribute]]
    for attribute, values in said.items():
        for value, times in values.items():
            if attribute not in facts:
                faults.append(Fault("added", attribute))
            elif value != facts[attribute]:
                faults.append(Fault("wrong", attribute))
            faults += [Fault("repeated", attribute)] * (times - 1)
    return faults


def read_mentions(facts: dict[str, str], text: str) -> defaultdict[str, Counter[str]]:
    """How often the text states each value of each attribute."""
    said: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def use_up(attribute: str, value: str, pattern: str, mark: str = USED) -> None:
        nonlocal text
        text, times = re.subn(rf"(?<!\w)(?:{pattern})(?!\w)", mark, text, flags=re.IGNORECASE)
        said[attribute].update([value] * times)

    text = plain(text)
    # Names go first, and the longer first: one may hold the other, or a word such as "Indian".
    for attribute in sorted(NAME_AFTER.keys() & facts, key=lambda key: (-len(facts[key]), key)):
        name = re.escape(plain(facts[attribute]).removeprefix("The "))
        if attribute == "name" and facts["name"] != facts.get("near"):
            use_up("near", facts["name"], NAME_AFTER["near"] + name)
        use_up(attribute, facts[attribute], name)
    for attribute, lead in NAME_AFTER.items():
        use_up(attribute, "another", rf"{lead}(?!the |city |river)(?-i:[A-Z]\w*(?: [A-Z]\w*)*)")
    for attribute, value, pattern in PATTERNS:
        # "A family pub" states two facts, so the kind of place is replaced by "place".
        use_up(attribute, value, pattern, "place" if attribute == "eatType" else USED)
    return said


def plain(text: str) -> str:
    return " ".join(re.sub("[-–]", " ", text).replace("’", "'").split())


def report(path: str, list_rows: bool) -> None:
    outputs = read_outputs(path, inputs=["mr"])
    column = outputs.table and find_column("mr", outputs.table.column_names)
    if not column:
        raise Refused(f"{path} has no column `mr` with the inputs")
    slots = unstated = 0
    kinds: Counter[str] = Counter()
    clean: list[bool] = []  # for each row with status ok
    for mr, output in zip(outputs.table[column].to_pylist(), outputs.rows, strict=True):
        faults = slot_errors(mr or "", output.text)
        slots += len(parse_record(mr or "").values)
        unstated += len({f.attribute for f in faults if f.kind in ("missing", "wrong")})
        kinds.update(fault.kind for fault in faults)
        if output.status == "ok":
            clean.append(not faults)
        if faults and list_rows:
            print(", ".join(f"{f.kind} {f.attribute}" for f in faults), mr, output.text, sep="\n  ")
    if not slots:
        raise Refused(f"the inputs in {path} are empty")
    print(f"{len(outputs.rows)} rows, {slots} slots")
    print(f"slot error rate: {kinds.total() / slots:.2%}")
    for kind in KINDS:
        print(f"  {kind}: {kinds[kind]} ({kinds[kind] / slots:.2%})")
    print(f"facts stated: {1 - unstated / slots:.2%}")
    if clean:
        print(f"ok rows free of errors: {sum(clean)} of {len(clean)} ({fmean(clean):.2%})")


def main() -> None:
    parser = argparse.ArgumentParser(description="Count the slot errors in texts for E2E inputs.")
    parser.add_argument("generated", help="an output folder, or a table of inputs (mr) and texts")
    parser.add_argument("--rows", action="store_true", help="also print the rows with errors")
    arguments = parser.parse_args()
    try:
        report(arguments.generated, arguments.rows)
    except (Failed, BadRow) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
