"""All the requests of a run: one limit, one budget, and one pause when the server is busy."""

import logging
import random
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count
from typing import NamedTuple
from uuid import uuid4

from raygen.errors import Failed
from raygen.progress import duration, printable
from raygen.speakers.priority import PriorityPool
from raygen.speakers.replies import Choice, Reply, ReplyFolder, Usage, total_tokens
from raygen.speakers.server import Busy, Endpoint, Faulty, Message, Rejected, Server
from raygen.storage.location import fingerprint

log = logging.getLogger(__name__)

FIRST_WAIT, LONGEST_WAIT = 0.25, 30.0  # seconds. The wait doubles with each failure
LONGEST_OUTAGE = 3600.0  # seconds without a reply, after which the run stops

_TRIES_OF_A_ROW = 6  # after which a row that fails while a probe works is an error
_SECONDS_BETWEEN_WARNINGS = 60.0
_REMEMBERED_REPLIES = 20_000
_TEMPLATE_TOKENS = 32  # that a chat template may add to a message
_STOPPED = "the run was stopped"
_PROBE = {"role": "user", "content": "Say OK."}


class Chat(NamedTuple):
    messages: Sequence[Message]  # only the last differs from row to row
    wanted: int  # choices
    seed: int


@dataclass
class _Remembered:
    lock: threading.Lock = field(default_factory=threading.Lock)
    reply: Reply | None = None


@dataclass
class _Batch:
    folder: ReplyFolder | None
    failure: BaseException | None = None  # once there is one, none of its requests is started


class Traffic:
    """Any number of threads may ask at once."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.usage = Usage()  # counts against the budget; a resumed run adds what it had spent
        self.seconds = 0.0  # that the requests took, added up
        self.is_closed = False
        self._server = Server(endpoint)
        self._pool = PriorityPool(endpoint.concurrency)
        self._caller = threading.local()
        # Rows that are alike are paid for once, even if they are in different shards.
        self._remembered = lru_cache(_REMEMBERED_REPLIES)(lambda key: _Remembered())
        self._state = threading.Condition()  # guards `usage`, and all that follows
        self._reserved = 0  # the most tokens that the requests in flight can cost
        self._paused_until = 0.0
        self._failing_since: float | None = None
        self._next_warning = 0.0
        self._has_replied = False

    def ask(self, chats: Sequence[Chat]) -> list[list[Choice]]:
        """The choices for each chat. Raises `Failed` if the run cannot go on."""
        batch = _Batch(getattr(self._caller, "folder", None))
        with self._state:
            if self.is_closed:
                raise Failed(_STOPPED)
            futures = [self._pool.submit(self._choices, chat, batch) for chat in chats]
        try:
            wait(futures, return_when=FIRST_EXCEPTION)
        except BaseException as error:  # such as Ctrl-C
            self._cancel(batch, error)
        if batch.failure:
            raise batch.failure
        return [future.result() for future in futures]

    @contextmanager
    def keeping_replies(self, folder: ReplyFolder) -> Iterator[None]:
        """Meanwhile, this thread's requests are looked up in `folder`, and their replies kept."""
        self._caller.folder = folder
        try:
            yield
        finally:
            self._caller.folder = None

    def close(self) -> None:
        """Start no more requests, and wait for those in flight, since they are paid for."""
        with self._state:
            self.is_closed = True
            self._state.notify_all()
        self._pool.shutdown()

    def _choices(self, chat: Chat, batch: _Batch) -> list[Choice]:
        """Ask until there are enough, since some servers give one choice however many are asked."""
        choices: list[Choice] = []
        try:
            while (had := len(choices)) < chat.wanted:
                rest = Chat(chat.messages, chat.wanted - had, chat.seed + had)
                choices += self._known_or_new(rest, batch).choices
        except (Rejected, Faulty) as error:
            choices.append(Choice(problem=f"the server could not write this row: {error}"))
        except Exception as error:
            self._cancel(batch, error)
            raise
        return choices

    def _cancel(self, batch: _Batch, failure: BaseException) -> None:
        with self._state:
            batch.failure = batch.failure or failure
            self._state.notify_all()

    def _known_or_new(self, chat: Chat, batch: _Batch) -> Reply:
        key, folder = fingerprint(chat), batch.folder
        with self._state:
            remembered = self._remembered(key)
        with remembered.lock:
            if not (reply := folder and folder.find(key)):
                reply = remembered.reply or self._persist(chat, batch)
                if folder:
                    folder.keep(key, reply)
            remembered.reply = Reply(choices=reply.choices)  # using it again costs nothing
        return reply

    def _persist(self, chat: Chat, batch: _Batch) -> Reply:
        """Try until there is a reply. Raises `Rejected` or `Faulty` only if the row is to blame."""
        faults = 0
        for attempt in count(1):
            try:
                return self._send(chat, batch)
            except Rejected:
                if self._answers_probe(chat, batch):
                    raise
                self._pause("it gives no answer to a test request", attempt, batch)
            except Busy as error:
                self._pause(str(error), attempt, batch, error.retry_after)
            except Faulty as error:
                if (faults := faults + 1) > _TRIES_OF_A_ROW:
                    raise
                if faults == _TRIES_OF_A_ROW and not self._answers_probe(chat, batch):
                    if not self._has_replied:
                        raise Failed(
                            f"no reply from {self.endpoint.address}: {error}; "
                            "check --base-url, the model's name, and that the server is running"
                        ) from None
                    faults = 0  # it is an outage
                self._pause(str(error), attempt, batch)
        raise AssertionError("the attempts never end")

    def _answers_probe(self, chat: Chat, batch: _Batch) -> bool:
        """Whether the same request works without the row, which tells whose fault a failure is."""
        try:
            reply = self._send(Chat([*chat.messages[:-1], _PROBE], 1, 0), batch)
        except Rejected as error:
            raise Failed(f"{self.endpoint.address} rejects every request: {error}") from None
        except (Busy, Faulty):
            return False
        if batch.folder:  # so that its tokens are counted
            batch.folder.keep(uuid4().hex, reply)
        return True

    def _send(self, chat: Chat, batch: _Batch) -> Reply:
        # No token is shorter than a byte.
        most = sum(len(each["content"].encode()) + _TEMPLATE_TOKENS for each in chat.messages)
        most += chat.wanted * self.endpoint.max_tokens
        self._reserve(most, batch)
        usage, began = Usage(), time.monotonic()
        try:
            reply = self._server.complete(*chat)
            usage = Counter(reply.usage)
            self._has_replied, self._failing_since = True, None
            return reply
        finally:
            with self._state:
                self.usage += usage
                self.seconds += time.monotonic() - began
                self._reserved -= most
                self._state.notify_all()

    def _reserve(self, tokens: int, batch: _Batch) -> None:
        """Wait until no pause is on, and the budget has room even if every reply is its longest."""
        budget = self.endpoint.budget
        with self._state:
            while not (self.is_closed or batch.failure):
                spent = total_tokens(self.usage)
                if (pause := self._paused_until - time.monotonic()) > 0:
                    self._state.wait(pause)
                elif budget is None or spent + self._reserved + tokens <= budget:
                    self._reserved += tokens
                    return
                elif self._reserved:
                    self._state.wait()
                else:
                    raise Failed(
                        f"the budget of {budget:,} tokens has no room for another request, with "
                        f"{spent:,} spent: raise --budget to go on"
                    )
        raise Failed(_STOPPED)

    def _pause(
        self, cause: str, attempt: int, batch: _Batch, retry_after: float | None = None
    ) -> None:
        """Every request waits for as long as the server says. Otherwise only this one backs off."""
        backoff = min(FIRST_WAIT * 2 ** min(attempt - 1, 16), LONGEST_WAIT) * random.uniform(0.5, 1)
        address = self.endpoint.address
        with self._state:
            now = time.monotonic()
            self._failing_since = since = self._failing_since or now
            if now + (retry_after or 0) - since > LONGEST_OUTAGE:
                raise Failed(
                    f"{address} is unavailable for over {duration(LONGEST_OUTAGE)}: {cause}"
                )
            if now >= self._next_warning:
                self._next_warning = now + _SECONDS_BETWEEN_WARNINGS
                log.warning("waiting for %s: %s", address, printable(cause))
            if retry_after:
                self._paused_until = max(self._paused_until, now + retry_after)
            else:
                self._state.wait_for(lambda: self.is_closed or batch.failure, backoff)
