"""A prompt with `{column}` where a row's cells go. Nothing in it, or in a cell, is evaluated."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from raygen.errors import Refused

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
