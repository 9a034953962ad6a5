"""Which rows a worker was processing when it died.

Once a shard's worker has died, the next one notes each span of rows before it starts on them. If
the worker after that finds the note, its writer died on that span. A first try notes nothing, so
a run without crashes pays nothing. Notes belong to one run, so a killed driver or Ctrl-C leaves
none that count. Notes from a node that has since been lost are ignored.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from raygen.storage.location import Location

NO_ROWS = range(0)  # the span while a worker loads the model or reads or writes a file


@dataclass(frozen=True)
class Site:
    """Where a worker runs."""

    node: str = "driver"
    live_nodes: Callable[[], Collection[str]] = tuple
    device: str = "cpu"


class Attempts:
    def __init__(self, file: Location | None, site: Site) -> None:
        """A first try has no `file`."""
        self._file, self._node = file, site.node
        notes = file.read_json() if file and file.exists() else []
        live = site.live_nodes() if notes else ()
        self._deaths = [note for note in notes if note["node"] in live]

    def deaths(self, span: range) -> int:
        return sum(note["span"] == [span.start, span.stop] for note in self._deaths)

    def begin(self, span: range) -> None:
        note = {"node": self._node, "span": [span.start, span.stop]}
        if self._file:
            self._file.write_json([*self._deaths, note])
