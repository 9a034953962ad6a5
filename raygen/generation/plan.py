"""What a run has to do, given its input and what the output folder already holds."""

import json
import logging
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from raygen.config import Decode, GenerateResources, TableShape
from raygen.errors import Failed, Refused
from raygen.generation.feed import Feed
from raygen.generation.reuse import EarlierResults, keep_good_rows
from raygen.generation.shards import Shard, is_staged, shard_file
from raygen.generation.summary import Summary, has_texts, read_summaries
from raygen.generation.wordings import count_wordings
from raygen.progress import Progress, printable
from raygen.redaction import redact
from raygen.storage.location import Location, fingerprint
from raygen.storage.manifest import format_for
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
        identity = json.loads(json.dumps(redact(spec.identity())))  # as read from a manifest
        if not feed.shape.is_flat:
            identity["data.variants or data.pairs"] = fingerprint(
                feed.shape.model_dump(exclude_defaults=True)
            )
        self.origin = Origin(input=self.feed.digest, limit=options.limit, writer=identity)
        self.manifest = self._resumable()
        if self.manifest is None:
            self._refuse_empty_input()
        else:
            self.origin = self.manifest.origin  # which names the folder of its staged shards
        self._intact = read_summaries(folder, folder.published(), self.sizes) if self.sizes else {}
        self.pending = self._pending()
        self._earlier = None if self.done else self._reusable()

    @property
    def done(self) -> bool:
        return self.manifest is not None and not self.pending

    @property
    def sizes(self) -> list[int]:
        """The number of rows in each shard; unknown for a new run until it is staged."""
        return self.manifest.shards if self.manifest else []

    @property
    def parts(self) -> Mapping[int, Summary]:
        """The summaries of the parts that the folder had when the plan was made."""
        return self._intact

    def stage(self) -> None:
        """Write each pending shard to a file, for the workers to read."""
        if self.manifest is None:
            self.manifest = self._stage_all()
            self.pending = list(range(len(self.manifest.shards)))
        elif self.pending:
            self._stage_again()

    def shards(self, wanted: Collection[int]) -> Iterator[Shard]:
        """The wanted shards, or all those of a new run, with the results that are known."""
        manifest = self.manifest
        with closing(EarlierResults(self.feed.writer, self.feed.layout)) as earlier:
            if self._earlier:
                earlier.add(*self._earlier)
            with Progress("reading", sum(self.sizes) or None, "rows") as progress:
                for shard in self.feed.shards(self.sizes):
                    if not manifest or shard.index in wanted:
                        if manifest and shard.index in self._intact:
                            names = self.feed.layout.results_in(manifest.format_version)
                            shard = keep_good_rows(shard, self.folder, names)
                        yield earlier.fill(shard) if self._earlier else shard
                    progress.update(shard.start + len(shard.known))

    def summary(self) -> Summary:
        """The summary of the whole folder, once the pending parts are written."""
        written = read_summaries(self.folder, self.pending, self.sizes)
        if len(written) < len(self.pending):
            raise Failed("a part was damaged as it was stored: run the same command again")
        parts = self._intact | written
        summary = Summary.total([parts[index] for index in sorted(parts)])
        summary.wordings, summary.commonest_share = count_wordings(self.folder)
        return summary

    def _stage_all(self) -> OutputManifest:
        """An earlier output is deleted only after all of the new input has been read."""
        staged, sizes = self.folder.staged(self.origin), []
        try:
            for shard in self.shards(()):
                shard.save(staged)
                sizes.append(len(shard.known))
            self.feed.require_unchanged()
        except BaseException:
            staged.delete()
            raise
        return self._begin(sizes)

    def _begin(self, sizes: list[int]) -> OutputManifest:
        manifest = OutputManifest(
            format_version=format_for(self.feed.shape),
            origin=self.origin,
            columns=self.feed.layout.reads,
            shards=sizes,
            input=self.feed.input_layout(),
        )
        self.folder.begin(manifest)
        return manifest

    def _stage_again(self) -> None:
        """Stage shards with errors to retry or rows to reuse, and any lost or damaged ones."""
        staged = self.folder.staged(self.origin)
        published = set(self.folder.published())
        wanted = {
            index
            for index in self.pending
            if self._is_format_1
            or self._earlier
            or index in published
            or not is_staged(staged, index)
        }
        if wanted:
            try:
                for shard in self.shards(wanted):
                    shard.save(staged)
                self.feed.require_unchanged()
            except BaseException:
                for index in wanted:
                    shard_file(staged, index).delete()
                raise
        if self._is_format_1:
            self.manifest = self._begin(self.sizes)
        self.folder.reopen()
        for index in wanted & published:
            self.folder.part(index).delete()  # any good rows are in its shard now

    def _resumable(self) -> OutputManifest | None:
        manifest = self.folder.manifest()
        if manifest is None or (self._options.afresh and self.folder.succeeded):
            return None
        if not (changed := _differences(manifest.origin, self.origin)):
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

    def _pending(self) -> list[int]:
        retry = self._options.retry_errors
        good = {
            index for index, part in self._intact.items() if not (retry and part.status["error"])
        }
        if self._is_format_1 and len(good) < len(self.sizes):
            good = set()  # their texts are kept, but all parts must have the same columns
        return [index for index in range(len(self.sizes)) if index not in good]

    @property
    def _is_format_1(self) -> bool:
        return self.manifest is not None and self.manifest.format_version == 1

    def _reusable(self) -> tuple[OutputFolder, OutputManifest] | None:
        if self._options.reuse is None:
            return None
        earlier = OutputFolder(Location.of(self._options.reuse))
        if earlier.location.resolved == self.folder.location.resolved:
            raise Refused("--reuse writes a new folder: give an output other than the one to reuse")
        if (manifest := earlier.manifest()) is None:
            raise Refused(f"cannot reuse {earlier.location}: it is not an output folder of raygen")
        if changed := _settings_changed(manifest.origin.writer, self.origin.writer):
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
