"""Rows to results: parse, decode each distinct key once, and render."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from raygen.errors import Failed, plain
from raygen.generation.columns import (
    FATAL,
    Cells,
    Result,
    outcome,
    parse,
    result,
    result_of_error,
    values,
)
from raygen.tasks.writer import Rechecking, Request, Writer

BATCH_SIZE = 2048  # a writer divides it further, by what suits its model and device
CACHE_SIZE = 20_000
_FAILURES_OF_A_BROKEN_MODEL = 8  # keys that may fail singly before the first success


class Cache:
    """A least-recently-used cache from keys to their drafts."""

    def __init__(self) -> None:
        self._drafts: OrderedDict[Hashable, Any] = OrderedDict()

    def find(self, keys: Iterable[Hashable]) -> dict[Hashable, Any]:
        found = {key: self._drafts[key] for key in keys if key in self._drafts}
        for key in found:
            self._drafts.move_to_end(key)
        return found

    def keep(self, key: Hashable, draft: Any) -> None:
        self._drafts[key] = draft
        if len(self._drafts) > CACHE_SIZE:
            self._drafts.popitem(last=False)


@dataclass(frozen=True)
class _Undecodable:
    result: Result


class Decoder:
    """An exception fails only the row that raised it, unless the model itself is broken."""

    def __init__(self, writer: Writer, *, cache: bool) -> None:
        self._writer = writer
        self._cache = Cache() if cache else None
        self._batch_size = BATCH_SIZE
        self._good_keys: Sequence[Hashable] = []
        self._failures = 0
        self.decoded = 0  # rows that the model was run for
        self.cached = 0  # rows that shared another row's draft
        self._require_working_model()

    def write(self, rows: Iterable[Cells]) -> list[Result]:
        parsed = [parse(self._writer, row) for row in rows]
        drafts = iter(self._drafts([item.key for item in parsed if isinstance(item, Request)]))
        return [
            self._render(item, next(drafts)) if isinstance(item, Request) else item
            for item in parsed
        ]

    def recheck(self, rows: Sequence[Cells], known: Sequence[Result]) -> list[Result]:
        """The known results of these rows, with verdicts on the claims of their texts."""
        if not rows:
            return []
        assert isinstance(self._writer, Rechecking)
        try:
            requests = [self._writer.parse(values(row)) for row in rows]
            return list(map(result, self._writer.recheck(requests, list(map(outcome, known)))))
        except Exception as error:
            failed = result_of_error(error)
        if len(rows) == 1:
            return [failed]
        return [self.recheck([row], [each])[0] for row, each in zip(rows, known, strict=True)]

    def _render(self, request: Request, draft: Any) -> Result:
        if isinstance(draft, _Undecodable):
            return draft.result
        try:
            return result(self._writer.render(request, draft))
        except Exception as error:
            return result_of_error(error)

    def _drafts(self, keys: Sequence[Hashable]) -> list[Any]:
        if self._cache is None:
            return self._decode(keys)
        drafts = self._cache.find(keys)
        new = [key for key in dict.fromkeys(keys) if key not in drafts]
        for key, draft in zip(new, self._decode(new), strict=True):
            drafts[key] = draft
            if not isinstance(draft, _Undecodable):
                self._cache.keep(key, draft)
        self.cached += len(keys) - len(new)
        return [drafts[key] for key in keys]

    def _decode(self, keys: Sequence[Hashable]) -> list[Any]:
        """Decode in batches, halving any batch that fails.

        The halving ends either at the one key that causes the error, or at a batch size that fits
        in memory, which is then kept.
        """
        drafts: list[Any] = []
        size_before = self._batch_size
        while batch := keys[len(drafts) : len(drafts) + self._batch_size]:
            attempt = self._attempt(batch)
            if not isinstance(attempt, _Undecodable):
                drafts += attempt
                self._good_keys = batch[:1]
            elif len(batch) > 1:
                self._batch_size = len(batch) // 2
            else:
                self._require_working_model()
                self._failures += 1
                if not self._good_keys and self._failures == _FAILURES_OF_A_BROKEN_MODEL:
                    raise Failed(f"the model cannot run: {attempt.result['detail']}")
                drafts.append(attempt)
                self._batch_size = size_before
        self.decoded += len(keys)
        return drafts

    def _attempt(self, batch: Sequence[Hashable]) -> list[Any] | _Undecodable:
        # The error must not outlive this call: its traceback holds the batch's tensors.
        try:
            return self._writer.decode(batch)
        except Exception as error:
            return _Undecodable(result_of_error(error))

    def _require_working_model(self) -> None:
        """Load the weights, or decode a key that worked before, to tell if the model is broken."""
        try:
            self._writer.decode(self._good_keys)
        except FATAL:
            raise
        except Exception as error:
            raise Failed(f"the model cannot run: {plain(error)}") from error
