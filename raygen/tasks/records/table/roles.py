"""Which columns say what a thing is: its name, maker, kind and colour, and whom it is for.

A shop's texts often leave these to the page around them, so they are found by their headers.
"""

import re
from collections.abc import Mapping, Sequence
from statistics import fmean

from raygen.checkers.statements import column_words
from raygen.config import Role
from raygen.text.words import are_codes, is_number, is_yes_or_no, key, mostly, without_accents

Roles = dict[Role, str]  # the column that has each role

# The usual headers in several languages, without accents. The earlier of two is preferred.
_HEADERS: dict[Role, str] = {
    "maker": "brand brands vendor manufacturer maker make marca fabricante marque fabricant marke "
    "hersteller produttore merk",
    "colour": "colour color couleur farbe colore cor kleur",
    "audience": "gender audience sexo",
    "kind": "subcategory subcategoria type kind tipo typ soort category categories categoria "
    "categorias categorie kategorie kategorien",
    "name": "title name titulo nombre titre nom titel bezeichnung titolo nome naam "
    "model modelo modele modell product item producto produit produkt artikel",
}
_QUALIFIERS = frozenset(
    """product item article primary main base display name
    de del du producto produit produkt artikel nombre""".split()
)
USUALLY = 0.5  # of the rows or mentions: the line between a column's rule and its exceptions
_MIN_DISTINCT_IDS = 0.9  # of the cells. An export may repeat an id for each variant of a product
_MAX_FLAGS = 3  # a column with more distinct values is not a program's setting
_MAX_NAME_WORDS = 20  # on average; longer cells are prose


def find_roles(columns: Mapping[str, Sequence[str]], repeated: Mapping[str, float]) -> Roles:
    """`columns` holds each column's cells; `repeated` is the share of them that texts repeat."""
    wordy = [name for name, cells in columns.items() if _holds_short_phrases(cells)]
    in_texts = {name for name in wordy if repeated[name] >= USUALLY}
    roles: Roles = {}
    for role, listed in _HEADERS.items():
        usual = listed.split()
        ranks = {
            name: (name not in in_texts, min(map(usual.index, _header_words(name) & set(usual))))
            for name in wordy
            if name not in roles.values() and is_header_of(role, name)
            if role != "kind" or name in in_texts or not _holds_flags(columns[name])
        }
        if ranks:
            roles[role] = min(ranks, key=ranks.__getitem__)
    for name in wordy:
        # Under an unknown header, a name is recognised by differing from row to row.
        is_free = name not in roles.values() and ("kind" not in roles or name in in_texts)
        if is_free and len(set(columns[name])) >= USUALLY * len(columns[name]):
            roles.setdefault("name", name)
    return roles


def is_header_of(role: Role, header: str) -> bool:
    words, usual = _header_words(header), set(_HEADERS[role].split())
    return bool(words & usual) and words <= usual | _QUALIFIERS


def is_label(header: str) -> bool:
    """Whether the header names its fact, which "Option1 Value" and "Feed / Gender" do not."""
    return not re.search(r"(?<!\S)/(?!\S)|\d.*\b(name|value)$", column_words(header))


def holds_ids(cells: Sequence[str]) -> bool:
    """Ids, handles and addresses, which no text states and which support no claim."""
    return are_codes(cells) and len(set(cells)) >= _MIN_DISTINCT_IDS * len(cells)


def _holds_short_phrases(cells: Sequence[str]) -> bool:
    wordless = mostly(is_number(key(cell)) or is_yes_or_no(cell) or "://" in cell for cell in cells)
    if not cells or wordless or holds_ids(cells):
        return False
    return fmean(len(cell.split()) for cell in cells) <= _MAX_NAME_WORDS


def _holds_flags(cells: Sequence[str]) -> bool:
    """A few single words in lower case are a program's settings, as "simple" and "variable" are."""
    return len(set(cells)) <= _MAX_FLAGS and all(c.isalpha() and c.islower() for c in cells)


def _header_words(name: str) -> set[str]:
    unaccented = without_accents(column_words(name))
    compounds_apart = re.sub(r"\b(produkt|product|artikel)(?=[a-z]{3})", r"\1 ", unaccented)
    return set(re.findall(r"[a-z\d]+", compounds_apart))
