"""Keep the credentials that this process knows of out of everything that it prints or stores.

A credential is registered where it comes in: the command line, the environment, a job or a
`Location`. It is removed where text goes out: errors, standard output and error, JSON files and
saved Ray logs. The code in between does not need to handle credentials specially.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, cast
from urllib.parse import quote, unquote

T = TypeVar("T")

MASK = "***"

# The `user:key@` of a URI. A key may contain any character, but a bucket or host name has no `@`.
LOGIN = r"[^/?:]*(?::.*?)?@(?=[^/?@]*(?:[/?]|\Z))"

# A store's URI is recognised even with a slash missing, as in a typo or a `pathlib.Path`.
_LOGINS = re.compile(rf"(?:\b(?:s3|gs|gcs):/+({LOGIN})|://([^/?\s]*@))", re.DOTALL | re.IGNORECASE)
_OPTIONS = re.compile(r"[?&]([\w-]+)=([^&]+)")
_SECRET_OPTION = re.compile(r"secret|token|password|credential|key|sig", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"_(?:(?:API|ACCESS|SECRET)_KEY|TOKEN|SECRET|PASSWORD)$")
_NO_LOGIN = "anonymous@"  # pyarrow's way to say that a gs:// bucket is public
_MIN_LENGTH = 16  # a shorter secret could be a word of the data, so it is masked only in URIs
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")

_replacements: dict[str, str] = {}


def register_secret(secret: str) -> None:
    """From now on, hide a key or a token wherever it appears."""
    if len(secret) >= _MIN_LENGTH:
        _register(secret, MASK)


def register_environment(variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        if _SECRET_VARIABLE.search(name):
            register_secret(value)


def register_uris(value: object) -> None:
    """From now on, hide the credentials of every URI in a text, or in nested lists and mappings."""
    if isinstance(value, str):
        for found, replacement, secrets in _credentials(value):
            _register(found, replacement)
            for secret in secrets:
                register_secret(secret)
    elif isinstance(value, Mapping):
        register_uris(list(value.items()))
    elif isinstance(value, list | tuple):
        for item in value:
            register_uris(item)


def has_credentials(text: str) -> bool:
    return any(_credentials(text))


def redact(value: T) -> T:
    """Remove the registered credentials from a string, or from any value that JSON can hold."""
    if not _replacements:
        return value
    if isinstance(value, str):
        text: str = value
        for found in sorted(_replacements, key=len, reverse=True):
            text = text.replace(found, _replacements[found])
        return cast(T, text)
    if isinstance(value, dict):
        return cast(T, {redact(key): redact(item) for key, item in value.items()})
    return cast(T, list(map(redact, value))) if isinstance(value, list | tuple) else value


def for_display(message: str) -> str:
    """A message without credentials, and with terminal control characters escaped."""
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], redact(message))


class RedactedStream:
    """Wraps standard output or error, so that what libraries print is redacted too."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(redact(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _credentials(text: str) -> Iterator[tuple[str, str, list[str]]]:
    """For each credential in `text`: how it is written, its replacement, and the secrets in it."""
    for match in _LOGINS.finditer(text):
        if (login := match[1] or match[2]) != _NO_LOGIN:
            yield f"/{login}", "/", login[:-1].split(":", 1)
    for name, value in _OPTIONS.findall(text.partition("://")[2]):
        if _SECRET_OPTION.search(name) or "@" in unquote(value):
            yield f"{name}={value}", f"{name}={MASK}", [value]


def _register(found: str, replacement: str) -> None:
    """Register every spelling, since libraries print URIs quoted, unquoted or as a `repr`."""
    spellings = [found, unquote(found), quote(found, ""), quote(found, ":@/"), repr(found)[1:-1]]
    _replacements.update(dict.fromkeys(spellings, replacement))
