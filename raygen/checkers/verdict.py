"""What a check says of a text."""

from typing import Any, NamedTuple

import pyarrow as pa


class Span(NamedTuple):
    """A stretch of `generated_text`, in characters."""

    start: int
    end: int
    text: str


UNSUPPORTED = pa.field(
    "unsupported",
    pa.list_(pa.struct([("start", pa.int32()), ("end", pa.int32()), ("text", pa.string())])),
)

NUMBER = "(number)"  # in `added`: a number that none of the row's values accounts for
REPETITION = "(repetition)"  # in `added`: a clause that only says again what was said before

_MOST_QUOTED = 3


class Findings(NamedTuple):
    """The faults of one text. All but `unsupported` are names of columns."""

    missing: tuple[str, ...] = ()
    wrong: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    unsupported: tuple[Span, ...] = ()

    @property
    def faults(self) -> int:
        return sum(map(len, self))

    def columns(self) -> dict[str, list[Any]]:
        """Values for `FIELDS`."""
        names = {kind: list(getattr(self, kind)) for kind in self._fields[:-1]}
        return names | {UNSUPPORTED.name: [span._asdict() for span in self.unsupported]}

    def __str__(self) -> str:
        quoted = [f'"{span.text}"' for span in self.unsupported[:_MOST_QUOTED]]
        if more := len(self.unsupported) - len(quoted):
            quoted.append(f"and {more} more")
        kinds = zip(self._fields, (self.missing, self.wrong, self.added, quoted), strict=True)
        return "; ".join(f"{kind}: {', '.join(names)}" for kind, names in kinds if names)


FIELDS = [*(pa.field(kind, pa.list_(pa.string())) for kind in Findings._fields[:-1]), UNSUPPORTED]
