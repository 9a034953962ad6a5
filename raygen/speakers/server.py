"""One request to an OpenAI-compatible server, with each way that it can fail put in its class."""

import email.utils
import math
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

import openai
from pydantic import BaseModel, Field, ValidationError

from raygen.errors import Failed, Refused
from raygen.redaction import MASK, register_secret, register_uris
from raygen.speakers.replies import Choice, Reply

Message = Mapping[str, str]  # a role and its content

KEY_VARIABLE = "OPENAI_API_KEY"

_CHARACTERS_PER_TOKEN = 4  # for a server that does not count tokens
_MAX_QUOTED = 300  # characters of the server's own message
_BAD_REQUEST = (400, 413, 422)
_BUSY = (429, 503)
_TIMEOUTS = (408, 409)  # of the request, and of a lock


@dataclass(frozen=True)
class Endpoint:
    """Where to ask, and how. It has no key, so it can be pickled and printed."""

    base_url: str
    model: str
    max_tokens: int
    sampling: Mapping[str, float]  # whatever is not given is left to the server
    concurrency: int
    budget: int | None

    def __post_init__(self) -> None:
        register_uris(self.base_url)
        with suppress(ValueError):
            parts = urlsplit(self.base_url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return
        raise Refused("--base-url must be an address such as http://localhost:8000/v1")

    @property
    def address(self) -> str:
        """Without the URL's credentials and options."""
        parts = urlsplit(self.base_url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


class Rejected(Exception):
    """The server will not take this request, because of its row or because of its settings."""


class Faulty(Exception):
    """No answer, a server error or a malformed reply, which another try may not meet."""


class Busy(Exception):
    def __init__(self, message: str, retry_after: float | None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = Field(default=None, ge=0)
    completion_tokens: int | None = Field(default=None, ge=0)


class _Completion(BaseModel):
    """What raygen reads of a reply. The client's own classes accept a reply of any shape."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Server:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        register_secret(self._key)
        if not (self._key.isascii() and self._key.isprintable()):
            raise Refused(f"{KEY_VARIABLE} has a character that no key has: copy it again")
        url, _, query = endpoint.base_url.partition("?")
        self._client = openai.OpenAI(
            base_url=url,
            default_query=dict(parse_qsl(query)),
            api_key=self._key or "none",  # the client needs one, and a local server does not
            max_retries=0,  # its retries know nothing of the other requests
            # A redirect would send the rows to a host that the user did not name.
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )
        self._limit_name = "max_tokens"
        self._takes_n = True

    def complete(self, messages: Sequence[Message], count: int, seed: int) -> Reply:
        """Between one and `count` choices. Raises `Failed` if no later request can work either."""
        count, limit_name = count if self._takes_n else 1, self._limit_name
        body = {"model": self._endpoint.model, "messages": messages, "seed": seed}
        body |= {limit_name: self._endpoint.max_tokens, **self._endpoint.sampling}
        try:
            content = self._client.post(
                "/chat/completions", cast_to=bytes, body=body | ({"n": count} if count > 1 else {})
            )
        except openai.APIConnectionError as error:
            raise Faulty(self._quoted(error.__cause__ or error)) from None
        except openai.APIStatusError as error:
            # OpenAI's reasoning models know only the newer name, and Ollama only the older.
            if error.param == limit_name == "max_tokens" and error.code == "unsupported_parameter":
                self._limit_name = "max_completion_tokens"
                return self.complete(messages, count, seed)
            if error.status_code in _BAD_REQUEST and count > 1:
                reply = self.complete(messages, 1, seed)
                self._takes_n = False
                return reply
            raise self._classified(error) from None
        return self._read(content, messages, count)

    def _classified(self, error: openai.APIStatusError) -> Exception:
        status, body = error.status_code, error.body
        said = body.get("message") or body.get("detail") or body if isinstance(body, dict) else body
        message = f"HTTP {status}: {self._quoted(said or '')}".removesuffix(": ")
        # A firewall may forbid one row's words. OpenAI's 429 for a row that alone is over the
        # account's tokens a minute would never pass.
        if status in (*_BAD_REQUEST, 403) or "Request too large" in message:
            return Rejected(message)
        if status in _BUSY and error.code != "insufficient_quota":
            return Busy(message, _retry_after(error.response.headers))
        if status >= 500 or status in _TIMEOUTS:
            return Faulty(message)
        if status == 401:
            advice = f"check {KEY_VARIABLE}" if self._key else f"set {KEY_VARIABLE}"
        elif status in (402, 429):
            advice = "add credit to the account"
        else:
            advice = "check the model's name, and --base-url, which usually ends in /v1"
        return Failed(f"{self._endpoint.address} answered {message}; {advice}")

    def _read(self, content: bytes, messages: Sequence[Message], count: int) -> Reply:
        try:
            completion = _Completion.model_validate_json(content)
        except ValidationError:
            shown = self._quoted(content.decode(errors="replace"))
            raise Faulty(f"the reply is not a chat completion: {shown}") from None
        choices, given = list(map(self._choice, completion.choices)), completion.usage or _Usage()
        usage = {
            "requests": 1,
            "prompt_tokens": given.prompt_tokens or _estimate(each["content"] for each in messages),
            "completion_tokens": given.completion_tokens or _estimate(c.text for c in choices),
        }
        return Reply(choices=choices[:count], usage=usage)

    def _choice(self, choice: _Choice) -> Choice:
        if choice.message.refusal or choice.finish_reason == "content_filter":
            reason = choice.message.refusal or "the server's content filter stopped it"
            return Choice(problem=f"the model refused: {self._quoted(reason)}")
        problem = None
        if choice.finish_reason == "length":
            problem = f"the text reached the limit of {self._endpoint.max_tokens} tokens"
        elif choice.finish_reason in ("abort", "error", "tool_calls"):
            problem = f"the server ended the text early ({choice.finish_reason})"
        return Choice(text=(choice.message.content or "").strip(), problem=problem)

    def _quoted(self, said: object) -> str:
        """A server may repeat the key, and a short key is not masked anywhere else."""
        text = str(said).replace(self._key, MASK) if self._key else str(said)
        return " ".join(text.split())[:_MAX_QUOTED]


def _estimate(texts: Iterable[str]) -> int:
    return math.ceil(sum(map(len, texts)) / _CHARACTERS_PER_TOKEN)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds. The standard header is seconds or a date, and OpenAI adds one in milliseconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) * unit) < math.inf:
                return seconds
    date = email.utils.parsedate_tz(headers.get("retry-after"))
    return max(email.utils.mktime_tz(date) - time.time(), 0) if date else None
