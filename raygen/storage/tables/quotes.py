"""Whether a quoted cell of several lines is one cell, or rows that two stray quotes joined.

A name that starts with a quote, and an inch mark some rows later, pair up into valid CSV.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

_LINE_END = re.compile(r"\r\n?|\n")
_DIGIT = re.compile(r"\d")
_LAYOUT = re.compile(r"[\r\n]\t|\A[\r\n]|[\r\n]\Z")  # an indent, or a line break at either end
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_MIN_SAMPLE_ROWS = 10  # needed to conclude that a column always has a digit


@dataclass(frozen=True)
class Quoting:
    """How a file uses quotes, as far as its first rows show."""

    delimiter: str
    spaced: bool  # a space follows every delimiter
    widths: range  # the numbers of fields that a row may have
    quotes_cells: bool = False  # its writer puts quotes around cells that need them
    numbered: tuple[int, ...] = ()  # the columns that have a digit in every row

    def learn(self, rows: Sequence[Sequence[str]]) -> Self:
        rows = [cells for cells in rows if len(cells) in self.widths]
        columns = range(self.widths.start) if len(rows) >= _MIN_SAMPLE_ROWS else ()
        numbered = tuple(at for at in columns if all(_DIGIT.search(cells[at]) for cells in rows))
        learned = replace(self, numbered=numbered)
        return replace(learned, quotes_cells=any(map(learned._shows_quoting, rows)))

    def joins_rows(self, cells: Sequence[str], columns: Iterable[int]) -> bool:
        """Whether the cell in one of `columns` is better explained by stray quotes."""
        # With so few columns, lines of any text would now and then pass for rows.
        narrow = self.widths.start <= 2 and self.delimiter != "\t"
        if narrow and (self.quotes_cells or self._shows_quoting(cells)):
            return False
        return any(self._holds_rows(cells, at) for at in columns) or self._is_all_rows(cells)

    def is_unquoted_tsv(self, cells: Sequence[str]) -> bool:
        """Many programs write TSV without quoting, and cells rarely hold tabs except as indents."""
        laid_out = any(map(_LAYOUT.search, cells))
        return self.delimiter == "\t" and not self.quotes_cells and not laid_out

    def _is_all_rows(self, cells: Sequence[str]) -> bool:
        """Whether the record is several rows, joined by two pairs of stray quotes that offset."""
        holding = [cell for cell in cells if self.delimiter in cell]
        if len(holding) < 2 or any(map(self._is_prose, holding)):
            return False
        return self._holds_rows([self.delimiter.join(cells)], 0)

    def _shows_quoting(self, cells: Sequence[str]) -> bool:
        return not self._is_all_rows(cells) and any(
            (self.delimiter in cell or _LINE_END.search(cell)) and not self._holds_rows(cells, at)
            for at, cell in enumerate(cells)
        )

    def _holds_rows(self, cells: Sequence[str], at: int) -> bool:
        """Whether the cell's lines would be rows if its quotes were ordinary characters."""
        cell, delimiter = cells[at], self.delimiter
        if "\n" not in cell and "\r" not in cell:
            return False
        if self.widths.start == 1:  # any line would be a row, so only an inch mark is a sign
            return cell[-1].isdecimal() and delimiter not in cell
        texts = _LINE_END.split(cell)
        first, *middle, last = (text.split(delimiter) for text in texts)
        lines = [[*cells[:at], *first], *middle, [*last, *cells[at + 1 :]]]
        whole = [
            self._is_row(fields) and not self._is_prose(text)
            for text, fields in zip(texts, lines, strict=True)
            if text or len(fields) > 1
        ]
        return len(whole) > 1 and ((whole[0] and whole[-1]) or sum(whole) > len(whole) / 2)

    def _is_prose(self, text: str) -> bool:
        """Whether its delimiters are punctuation: each has a space after it, or is in a number."""
        if self.delimiter == "\t" or self.delimiter not in text:
            return False
        text = _THOUSANDS.sub("", text) if self.quotes_cells else text
        return self.delimiter not in (
            text if self.spaced else text.replace(f"{self.delimiter} ", "")
        )

    def _is_row(self, fields: Sequence[str]) -> bool:
        return len(fields) in self.widths and all(_DIGIT.search(fields[at]) for at in self.numbered)
