"""A prompt with `{column}` where a row's cells go. Nothing in it, or in a cell, is evaluated."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from raygen.errors import Refused
from raygen.tasks.records.table.rows import read_cell

_PART = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")


@dataclass(frozen=True)
class Template:
    text: str
    names: tuple[str, ...]  # each once, in order

    @classmethod
    def parse(cls, text: str, option: str) -> Self:
        found = list(_PART.finditer(text))
        if any(part[0] in ("{", "}", "{}") for part in found):
            raise Refused(f"{option}: write a column as {{name}}, and a brace as {{{{ or }}}}")
        if not (names := tuple(dict.fromkeys(part[1] for part in found if part[1]))):
            raise Refused(f"{option} names no column, so all rows would be alike: add {{name}}")
        return cls(text, names)

    def fill(self, values: Sequence[str]) -> str:
        by_name = dict(zip(self.names, values, strict=True))
        return _PART.sub(lambda part: by_name[part[1]] if part[1] else part[0][0], self.text)


def reverse_template(text: str | None) -> Template:
    """The prompt after which a listener scores the input."""
    template = Template.parse(text or "{text}", "--reverse-prompt")
    if template.names != ("text",):
        raise Refused("--reverse-prompt takes only {text}, which stands for a candidate")
    return template


def cell_text(cell: Any) -> str:
    """The cell as it is, but for accents and no-break spaces, which programs save differently."""
    value = cell.strip() if isinstance(cell, str) else read_cell(cell)
    text = value if isinstance(value, str) else ", ".join(value)
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
