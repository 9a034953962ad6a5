"""What a run has to do, given its input and what the output folder already holds."""

import json
import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any

from raygen.config import Decode, GenerateResources, TableShape
from raygen.errors import Refused
from raygen.generation.feed import Feed
from raygen.generation.reuse import EarlierResults, keep_good_rows
from raygen.generation.shards import Shard
from raygen.generation.summary import Summary, has_texts
from raygen.generation.tally import Tally, read_receipts
from raygen.progress import Progress, printable
from raygen.redaction import redact
from raygen.storage.location import Location, fingerprint
from raygen.storage.output_folder import Origin, OutputFolder, OutputManifest
from raygen.storage.tables import ReadOptions
from raygen.tasks.writer import WriterSpec

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    resources: GenerateResources = field(default_factory=GenerateResources)
    read: ReadOptions = field(default_factory=ReadOptions)
    max_failed: float | None = 0.01  # the share of rows that may fail; None for any number
    overwrite: bool = False  # replace what another input, model or setting made
    afresh: bool = False  # replace a successful output even if nothing differs
    retry_errors: bool = False
    reuse: str | None = None
    limit: int | None = None
    cache: bool = True
    shape: TableShape | None = None  # of the input; by default, that of the model's training table


class RunPlan:
    """Creating a plan checks the request, and writes nothing."""

    def __init__(self, spec: WriterSpec, feed: Feed, folder: OutputFolder, options: Options):
        self.spec, self.feed, self.folder, self._options = spec, feed, folder, options
        self.manifest = self._resumable()
        if self.manifest is None:
            self._refuse_empty_input()
        self.parts: dict[int, Summary] = {}  # those that the folder had, and that are not damaged
        self.tally = self._count_parts()  # of the parts that need not be written again
        self.pending = [index for index in range(len(self.sizes)) if index not in self.tally.parts]
        self._earlier = None if self.done else self._reusable()

    @cached_property
    def origin(self) -> Origin:
        if self.manifest:
            return self.manifest.origin  # which names the folder of its staged shards
        return self._requested()

    @property
    def staged(self) -> Location:
        return self.folder.staged(self.origin)

    @property
    def is_read(self) -> bool:
        """Whether the input has been read to its end, so that `sizes` has every shard."""
        return self.manifest is not None and not self.manifest.is_partial

    @property
    def is_format_1(self) -> bool:
        return self.manifest is not None and self.manifest.format_version == 1

    @property
    def reuses(self) -> bool:
        return self._earlier is not None

    @property
    def done(self) -> bool:
        return self.is_read and len(self.tally.parts) == len(self.sizes)

    @property
    def sizes(self) -> list[int]:
        """The number of rows in each shard that is known so far."""
        return self.manifest.shards if self.manifest else []

    @property
    def min_shards(self) -> int:
        """About how many shards are sure to need writing."""
        return max(len(self.pending), 0 if self.is_read else self.feed.min_shards)

    def shards(
        self, wanted: Collection[int], workers: int = 1, *, show_progress: bool = True
    ) -> Iterator[Shard | None]:
        """The wanted shards and any new ones, with the results that are known; None for others."""
        manifest, sizes, is_read = self.manifest, self.sizes, self.is_read
        with ExitStack() as stack:
            earlier = stack.enter_context(
                closing(EarlierResults(self.feed.writer, self.feed.layout))
            )
            if self._earlier:
                earlier.add(*self._earlier, self.feed.shards())
            progress = Progress("reading", sum(sizes) if is_read else None, "rows")
            if show_progress:
                stack.enter_context(progress)
            shards = self.feed.shards(sizes, workers)
            for shard in islice(shards, max(wanted, default=-1) + 1 if is_read else None):
                if shard.index in wanted or shard.index >= len(sizes):
                    if manifest and shard.index in self.parts:
                        names = self.feed.layout.results_in(manifest.format_version)
                        shard = keep_good_rows(shard, self.folder, names)
                    yield earlier.fill(shard) if self._earlier else shard
                else:
                    yield None
                if show_progress:
                    progress.update(shard.start + len(shard.known))

    @cached_property
    def _identity(self) -> dict[str, Any]:
        identity: dict[str, Any] = json.loads(json.dumps(redact(self.spec.identity())))  # as stored
        if not (shape := self.feed.shape).is_flat:
            identity["data.variants or data.pairs"] = fingerprint(
                shape.model_dump(exclude_defaults=True)
            )
        return identity

    def _requested(self) -> Origin:
        return Origin(input=self.feed.digest, limit=self._options.limit, writer=self._identity)

    def _resumable(self) -> OutputManifest | None:
        manifest = self.folder.manifest()
        if manifest is None or (self._options.afresh and self.folder.succeeded):
            return None
        if not (changed := _differences(manifest.origin, self._requested())):
            return manifest
        if self._options.overwrite:
            return None
        raise Refused(
            f"{self.folder.location} was made with {' and '.join(changed)}: "
            "choose another folder, or add --overwrite to replace it"
        )

    def _refuse_empty_input(self) -> None:
        """Keep existing texts if the input has no usable row, as after a shop's failed export."""
        if has_texts(self.folder) and (lack := self.feed.why_empty()):
            raise Refused(
                f"{self.feed.location} {lack}, so the texts in {self.folder.location} were not "
                "replaced: check the input, or delete the folder if it is meant to be emptied"
            )

    def _count_parts(self) -> Tally:
        tally = Tally()
        for receipt in read_receipts(self.folder, self.sizes) if self.manifest else ():
            self.parts[receipt.index] = receipt.summary
            if not (self._options.retry_errors and receipt.summary.status["error"]):
                tally.add(receipt)
        if self.is_format_1 and len(tally.parts) < len(self.sizes):
            return Tally()  # their texts are kept, but all parts must have the same columns
        return tally

    def _reusable(self) -> tuple[OutputFolder, OutputManifest] | None:
        if self._options.reuse is None:
            return None
        earlier = OutputFolder(Location.of(self._options.reuse))
        if earlier.location.resolved == self.folder.location.resolved:
            raise Refused("--reuse writes a new folder: give an output other than the one to reuse")
        if (manifest := earlier.manifest()) is None:
            raise Refused(f"cannot reuse {earlier.location}: it is not an output folder of raygen")
        if changed := _settings_changed(manifest.origin.writer, self._identity):
            log.warning("nothing to reuse: %s was made with %s", earlier.location, changed[0])
            return None
        return earlier, manifest


def _differences(old: Origin, new: Origin) -> list[str]:
    found = _settings_changed(
        {"--limit": old.limit, **old.writer}, {"--limit": new.limit, **new.writer}
    )
    if old.input != new.input:
        found.insert(0, "another input (its content, --encoding or --delimiter differs)")
    return found


def _settings_changed(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    def show(value: Any) -> str:
        return "none" if value is None else printable(str(value))

    # A setting that was added after the folder was made had its default then.
    old, new = ({**Decode.defaults(), **each} for each in (old, new))
    return [
        f"another {key} ({show(old.get(key))}, now {show(new.get(key))})"
        for key in {**old, **new}
        if old.get(key) != new.get(key)
    ]
