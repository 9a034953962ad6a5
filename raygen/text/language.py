"""What raygen knows of a language: its function words, and a few plain sentences.

Each known language is a file in `languages/`. Any other gets the defaults below, which need no
grammar: a name, and then each fact as "Column: value."
"""

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from itertools import islice
from typing import Annotated, Literal

import yaml
from pydantic import BaseModel, BeforeValidator

ENGLISH, OTHER = "en", "other"

_FOLDER = files("raygen.text") / "languages"
_Words = Annotated[frozenset[str], BeforeValidator(str.split)]
_VARIANT = re.compile(r" [-–—/|] |, | \(")  # what follows is no part of "Gloves - Black"
_SAMPLE = 300  # texts; more only take longer
_MIN_LOG_ODDS = 5  # against English. In a few words, another language can come first by chance
_MIN_NOUN_LENGTH = 3  # a shorter word is a size or a unit, as in "soap 50 ml"


class Language(BaseModel, extra="forbid"):
    """A template has `{slots}`, `[optional parts]`, and `<one|choice for each of the forms>`."""

    function_words: _Words = frozenset()  # they claim nothing, so negations are not listed
    connectives: _Words = frozenset()  # these begin a clause
    subordinators: _Words = frozenset()  # these begin a clause that cannot stand alone
    verbs: _Words = frozenset()  # common finite verbs
    personal: _Words = frozenset()  # pronouns of the first and second person
    people: _Words = frozenset()  # whom a product may be for
    answers: dict[str, str] = {}  # "yes" and "no"
    conjunction: str = ""  # goes before the last item of a list

    pronoun: str = ""  # the subject that a clause is given when it loses its own
    forms: list[str] = []  # the numbers and genders of a noun; the first is the default
    head: Literal["first", "last"] = "first"  # where a noun phrase has its noun
    prepositions: _Words = frozenset()  # the noun comes before any of these
    endings: list[tuple[str, str]] = []  # the first pattern that a noun matches gives its form

    paraphrases: dict[str, list[str]] = {}  # other ways to say a template, for `variety` and `ban`
    naming: str = "{name}."  # for a name that may not take an article
    openings: list[str] = ["{name}[ – {range}][ – {maker}].", "{thing}[ – {maker}]."]
    sequels: dict[str, str] = {}  # for a slot that the opening had no place for
    fact: str = "{Column}: {value}."

    def as_series(self, items: str) -> str:
        """A list as a sentence has it: "red, blue and green" for "red, blue, green"."""
        first, comma, last = items.rpartition(", ")
        is_bare = comma and self.conjunction and self.conjunction not in last.lower().split()
        return f"{first} {self.conjunction} {last}" if is_bare else items

    def names_people(self, phrase: str) -> bool:
        """Whether a thing could be "designed for" it: true of "Women", but not of "Unisex"."""
        return not self.people.isdisjoint(phrase.lower().split()[-1:])

    def form(self, phrase: str) -> str:
        """The number, and perhaps the gender, of a noun phrase."""
        words: list[str] = []
        for word in _VARIANT.split(phrase.lower())[0].split():
            if word in self.prepositions and words:
                break
            if len(word) >= _MIN_NOUN_LENGTH and not any(map(str.isdigit, word)):
                words.append(word.strip(".,;:()"))
        noun = words[0 if self.head == "first" else -1] if words else ""
        found = (form for ending, form in self.endings if re.search(ending, noun))
        return next(found, self.forms[0])


@cache
def language(code: str) -> Language:
    if code == OTHER:
        return Language()
    return Language.model_validate(yaml.safe_load((_FOLDER / f"{code}.yaml").read_bytes()))


def detect_language(texts: Iterable[str]) -> str:
    """The code of the texts' language, or `OTHER` if it has no file. In doubt, it is English."""
    import py3langid  # slow to import, and most commands do not need it

    scores: dict[str, float] = dict(py3langid.rank(" ".join(islice(texts, _SAMPLE))))
    code = max(scores, key=scores.__getitem__)
    if scores[code] - scores[ENGLISH] < _MIN_LOG_ODDS:
        return ENGLISH
    return code if (_FOLDER / f"{code}.yaml").is_file() else OTHER
