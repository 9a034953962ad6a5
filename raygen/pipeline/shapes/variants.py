"""Find the continuation rows of an export, from how its cells are filled.

A product whose row is mistaken for a continuation row gets no text, so each kind of export below
asks for evidence that a flat table with empty cells would not give.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from raygen.config import Variants
from raygen.storage.tables.products import is_quantity, names_of
from raygen.tasks.records.table.roles import is_header_of
from raygen.text.words import is_yes_or_no

Mask = NDArray[np.bool_]  # one entry for each row

_MAX_KEYS = 30  # a key is looked for among this many columns from the left
_NEARLY_ALL = 0.9
_STRAY_SHARE = 0.05  # of continuation rows may fill a product column, as a duplicate product does
_MAX_ROW_KINDS = 6  # in a column that says whether a row is a product, a variant or an image
_KEYLESS = 0.8  # discounts a guess by row order, which would also take in a stray row of totals
_MIN_PRODUCTS = 3
_MIN_TEXT_WORDS = 4
_MAX_LABEL_LENGTH = 80  # the mean, for a column that identifies a product or holds an option


class _Grouping(NamedTuple):
    """A guess at which rows are continuation rows, and at how they find their product."""

    continues: Mask
    key: Sequence[str] = ()
    parent: str | None = None
    products: Mapping[int, int] = {}  # the product's row, for each row that a key links to it


def find_variants(cells: Mapping[str, Sequence[str]]) -> Variants | None:
    """`cells` holds each column as strings."""
    columns = _Columns(cells)
    guesses = [
        *columns.rows_that_name_a_parent(),
        *columns.rows_that_repeat_a_key(),
        *columns.rows_with_an_empty_key(),
        *columns.rows_of_another_kind(),
    ]
    if not guesses:
        return None
    best = max(guesses, key=lambda guess: columns.evidence(guess) * (1 if guess.key else _KEYLESS))
    taken = {*best.key, best.parent}
    return Variants(
        key=list(best.key),
        parent=best.parent,
        product_columns=columns.product_columns(best.continues),
        options=[n for n in columns.cells if n not in taken and columns.is_option(n, best)],
    )


class _Columns:
    def __init__(self, columns: Mapping[str, Sequence[str]]) -> None:
        self.cells = columns
        self._filled = {n: np.array(list(map(bool, cells))) for n, cells in self.cells.items()}
        self._fullness = np.sum(list(self._filled.values()), axis=0)  # filled cells in each row
        self._keys = [name for name in self.cells if self._is_label(name)][:_MAX_KEYS]
        self._titles = [name for name in self._keys if is_header_of("name", name)]
        self._makers_and_kinds = {
            n for n in self._keys if is_header_of("maker", n) or is_header_of("kind", n)
        }

    def rows_that_name_a_parent(self) -> Iterator[_Grouping]:
        """A variant has a key of its own, and its product's key in another column."""
        keys = [name for name in self._keys if _variety(self._values(name)) >= _NEARLY_ALL]
        rows = [
            {name: cell for name, cell in zip(keys, cells, strict=True) if cell}
            for cells in zip(*(self.cells[name] for name in keys), strict=True)
        ]
        known = {key: {name for row in rows for name in names_of(row, [key])} for key in keys}
        for parent, cells in self.cells.items():
            references = set(cells) - {""}
            if not references or self._filled[parent].all():
                continue
            hits = {key: references & known[key] for key in keys if key != parent}
            # Only the first key can be named without its column, so the one that is goes first.
            key = [name for name in hits if hits[name]]
            key.sort(key=lambda name: -len(references.intersection(self.cells[name])))
            if len(set().union(*hits.values())) < _NEARLY_ALL * len(references):
                continue
            own = (names_of(row, key) for row in rows)
            continues = np.array([bool(c) and c not in o for c, o in zip(cells, own, strict=True)])
            firsts = {n: at for at in _rows(~continues) for n in names_of(rows[at], key)}
            products = {at: firsts[cell] for at, cell in enumerate(cells) if cell in firsts}
            if len(references & firsts.keys()) >= _NEARLY_ALL * len(references):
                yield from self._if_supported(_Grouping(continues, key, parent, products), 1)

    def rows_that_repeat_a_key(self) -> Iterator[_Grouping]:
        """Of the rows with one key, the fullest is taken to describe the product."""
        for key in self._keys:
            groups = defaultdict(list)
            for at, cell in enumerate(self.cells[key]):
                groups[cell].append(at)
            keyless = groups.pop("", [])
            products: dict[int, int] = {}
            for rows in groups.values():
                first = max(rows, key=self._fullness.__getitem__)
                products |= {at: first for at in rows if at != first}
            if len(products) < 2 or len(groups) < _MIN_PRODUCTS:
                continue
            repeats = np.isin(np.arange(len(self._fullness)), list(products))
            grouping = _Grouping(repeats, [key], None, products)
            # One empty column, such as the texts, is enough only if a product's rows are adjacent.
            is_adjacent = all(rows[-1] - rows[0] < len(rows) for rows in groups.values())
            least = 1 if is_adjacent else 2
            if not keyless:
                yield from self._if_supported(grouping, least)
                continue
            # A row without the key is either a product with no variants, or part of the row above.
            yield from self._if_supported(grouping._replace(parent=key), least)
            continues = repeats | ~self._filled[key]
            yield from self._if_supported(grouping._replace(continues=continues), 2)

    def rows_with_an_empty_key(self) -> Iterator[_Grouping]:
        """Only a product's first row has its key or its name, and the others follow it."""
        for key in dict.fromkeys([*self._keys[:1], *self._titles]):
            continues = ~self._filled[key]
            is_common = continues.sum() >= max(2, len(continues) / 20)
            if is_common and not continues[0] and _variety(self._values(key)) > 0.5:
                yield from self._if_supported(_Grouping(continues), 3)

    def rows_of_another_kind(self) -> Iterator[_Grouping]:
        """A column says which rows are products. The others lack any maker or category."""
        for marker in self._keys:
            cells = self.cells[marker]
            if not all(cells) or not 1 < len(set(cells)) <= _MAX_ROW_KINDS:
                continue
            continues = np.array(cells) != cells[0]
            others = self._makers_and_kinds - {marker}
            if others and others <= set(self.product_columns(continues)):
                yield from self._if_supported(_Grouping(continues), 3)

    def product_columns(self, continues: Mask, share: float = 0.5) -> list[str]:
        """Those that continuation rows leave empty, and this share of the other rows fill."""
        return [
            name
            for name, filled in self._filled.items()
            if filled[continues].sum() <= _STRAY_SHARE * min(filled.sum(), continues.sum())
            and filled[~continues].mean() >= share
        ]

    def evidence(self, grouping: _Grouping) -> float:
        """How many empty cells the grouping explains, which a product's first row would fill."""
        filled = np.array([self._filled[n] for n in self.product_columns(grouping.continues)])
        continues = grouping.continues & ~filled.any(axis=0)
        return float(filled[:, ~continues].sum(axis=0).mean() * continues.sum())

    def is_option(self, name: str, grouping: _Grouping) -> bool:
        """Whether variants choose among a few words in this column, as they do among colours."""
        chosen, first = (self._values(name, m) for m in (grouping.continues, ~grouping.continues))
        if len({*chosen, *first}) < 2 or not chosen or not self._is_label(name):
            return False
        is_wordy = fmean(not is_quantity(cell) and not is_yes_or_no(cell) for cell in chosen) > 0.5
        # A column that tells variants from products has no value in common between the two.
        is_shared = len(first) < (~grouping.continues).sum() or not set(first).isdisjoint(chosen)
        is_a_choice = _variety(chosen + first) <= 0.5 and not is_header_of("name", name)
        return is_wordy and is_shared and is_a_choice and not any("://" in c for c in chosen)

    def _if_supported(self, grouping: _Grouping, least: int) -> Iterator[_Grouping]:
        """The grouping, if at least `least` columns are empty on exactly its continuation rows."""
        if not grouping.continues.any() or grouping.continues.all():
            return
        usual, sure = (
            set(self.product_columns(grouping.continues, share)) for share in (0.5, _NEARLY_ALL)
        )
        if len(usual) < least or not (sure or grouping.parent):
            return
        linked = list(grouping.products.values())
        if linked and max(self._filled[name][linked].mean() for name in usual) < 0.5:
            return  # the key, such as a size, leads from a variant to another variant
        # A variant's name may be a code or a translation, if it lacks much that products have.
        lacks_much = len(usual) >= 3 and bool(sure & self._makers_and_kinds)
        if any(map(self._describes, usual)) and (lacks_much or not self._has_own_names(grouping)):
            yield grouping

    def _has_own_names(self, grouping: _Grouping) -> bool:
        """Whether continuation rows have names, and other ones than "PRODUCT" or "PRODUCT, red"."""
        for cells in map(self.cells.__getitem__, self._titles):
            above = {at: cells[product] for at, product in grouping.products.items()}
            rows = _rows(grouping.continues)
            if fmean(_is_another_name(cells[at], above.get(at, "")) for at in rows) > 0.25:
                return True
        return False

    def _describes(self, name: str) -> bool:
        """Whether the column holds texts, names, makers or categories, as only products have."""
        is_prose = fmean(len(cell.split()) for cell in self._values(name)) >= _MIN_TEXT_WORDS
        return is_prose or name in self._titles or name in self._makers_and_kinds

    def _is_label(self, name: str) -> bool:
        values = self._values(name)
        return bool(values) and fmean(map(len, values)) <= _MAX_LABEL_LENGTH

    def _values(self, name: str, rows: Mask | bool = True) -> list[str]:
        cells = self.cells[name]
        return [cells[at] for at in _rows(self._filled[name] & rows)]


def _is_another_name(name: str, product: str) -> bool:
    own, shared = (set(re.findall(r"\w+", each.casefold())) for each in (name, product))
    return bool(own) and 2 * len(own & shared) <= len(shared)


def _variety(values: Sequence[str]) -> float:
    return len(set(values)) / len(values)


def _rows(mask: Mask) -> list[int]:
    return list(np.flatnonzero(mask).tolist())
