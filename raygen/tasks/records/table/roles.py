"""Which columns say what a thing is: its name, maker, kind and colour, and whom it is for.

A shop's copy often leaves these to the page around it, so the texts cannot show which they are.
"""

import re
from collections.abc import Mapping, Sequence
from statistics import fmean

from raygen.checkers.statements import column_words
from raygen.config import Role
from raygen.text.words import is_number, is_yes_or_no, key, without_accents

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
_CODE = re.compile(r"\S*[\d_/@]\S*|[a-z]+(-[a-z]+)+")
_MOST_FLAGS = 3
_MOST_WORDS = 20  # in a name, on average


def find_roles(columns: Mapping[str, Sequence[str]], repeated: Mapping[str, float]) -> Roles:
    """`columns` holds each column's cells; `repeated` is the share of them that texts repeat."""
    wordy = [name for name, cells in columns.items() if _holds_short_phrases(cells)]
    roles: Roles = {}
    for role, listed in _HEADERS.items():
        usual = listed.split()
        ranks = {
            name: (repeated[name] < 0.5, min(map(usual.index, _header_words(name) & set(usual))))
            for name in wordy
            if name not in roles.values() and is_header_of(role, name)
            if role != "kind" or repeated[name] >= 0.5 or not _holds_flags(columns[name])
        }
        if ranks:
            roles[role] = min(ranks, key=ranks.__getitem__)
    if "name" not in roles:
        # Under an unknown header, a name is known by differing from row to row.
        for name in wordy:
            plausible = "kind" not in roles or repeated[name] >= 0.5
            if plausible and name not in roles.values() and _is_varied(columns[name]):
                roles["name"] = name
                break
    return roles


def is_header_of(role: Role, header: str) -> bool:
    words, usual = _header_words(header), set(_HEADERS[role].split())
    return bool(words & usual) and words <= usual | _QUALIFIERS


def is_label(header: str) -> bool:
    """Whether a reader would know a fact by it, as not by "Option1 Value" or "Feed / Gender"."""
    words = column_words(header).split()
    return "/" not in words and not (
        words[-1:] in (["name"], ["value"]) and re.search(r"\d", header)
    )


def holds_codes(cells: Sequence[str]) -> bool:
    """Ids, handles and addresses, which no text states and which support no claim."""
    return _is_varied(cells, 0.9) and fmean(bool(_CODE.fullmatch(cell)) for cell in cells) >= 0.8


def _holds_short_phrases(cells: Sequence[str]) -> bool:
    if not cells or holds_codes(cells):
        return False
    wordless = fmean(is_number(key(cell)) or is_yes_or_no(cell) or "://" in cell for cell in cells)
    return wordless < 0.5 and fmean(len(cell.split()) for cell in cells) <= _MOST_WORDS


def _holds_flags(cells: Sequence[str]) -> bool:
    """A few single words in lower case are a program's settings, as "simple" and "variable" are."""
    return len(set(cells)) <= _MOST_FLAGS and all(c.isalpha() and c.islower() for c in cells)


def _is_varied(cells: Sequence[str], least: float = 0.5) -> bool:
    return bool(cells) and len(set(cells)) >= least * len(cells)


def _header_words(name: str) -> set[str]:
    unaccented = without_accents(column_words(name))
    compounds_apart = re.sub(r"\b(produkt|product|artikel)(?=[a-z]{3})", r"\1 ", unaccented)
    return set(re.findall(r"[a-z\d]+", compounds_apart))
