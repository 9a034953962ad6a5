"""The text that a reader sees in HTML or Markdown, and where each character of it came from."""

import html
import re
from collections.abc import Sequence
from html.parser import HTMLParser
from typing import NamedTuple

_BLOCKS = frozenset(
    "address article aside blockquote body br caption center dd details div dl dt figcaption "
    "figure footer form h1 h2 h3 h4 h5 h6 head header hr html li main nav ol p pre section "
    "summary table tbody td tfoot th thead title tr ul".split()
)
_HIDDEN = frozenset(["script", "style", "template"])
_INLINE = frozenset(
    "a abbr audio b big button cite code col colgroup del em embed font i iframe img input ins "
    "label link mark meta noscript object picture q s small source span strike strong sub sup "
    "svg time tt u video wbr".split()
)
_ELEMENTS = _BLOCKS | _HIDDEN | _INLINE
_MAY_BE_MARKUP = re.compile(r"[<&*_`#\[\xa0]")
_OPENING = re.compile(
    r"<(?:(?P<special>!--|!doctype|\?xml)|/?(?P<name>[a-z][\w:-]*)[^<>]*>)|<", re.I
)
_ENTITY = re.compile(r"&(?:#\d+|#x[\da-f]+|[a-z][a-z\d]*);|&nbsp", re.IGNORECASE)
# The first group of each is what a reader sees.
_MARKDOWN = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"!\[[^\[\]\n]*\]\([^()\s]+\)()",
        r"\[([^\[\]\n]+)\]\([^()\s]*[/.#][^()\s]*\)",
        r"\*\*(?=\S)([^*\n]+)(?<=\S)\*\*",
        r"(?<![\w*])\*(?=\S)([^*\n]+)(?<=\S)\*(?![\w*])",
        r"(?<!\w)__?(?=[^\s_])([^_\n]+)(?<=\S)__?(?!\w)",
        r"`([^`\n]+)`",
        r"^(?:#{1,6}|\*) +()",
    )
]
_Character = tuple[str, int, int]  # a visible character, and its start and end in the markup


class Visible(NamedTuple):
    text: str
    starts: Sequence[int]
    ends: Sequence[int]

    def original(self, start: int, end: int) -> tuple[int, int]:
        """The offsets in the markup of a span of the visible text. The span must not be empty."""
        return self.starts[start], self.ends[end - 1]


def visible(text: str) -> str:
    """Without markup. The end of a block, such as a paragraph or a list item, is a line break."""
    return read_markup(text).text


def read_markup(text: str) -> Visible:
    """A text that has no markup is left exactly as it is."""
    plain = Visible(text, range(len(text)), range(1, len(text) + 1))
    if not _MAY_BE_MARKUP.search(text):
        return plain
    characters = _Reader(text).characters
    for pattern in _MARKDOWN:
        for match in reversed(list(pattern.finditer(_joined(characters)))):
            characters[match.start() : match.end()] = characters[match.start(1) : match.end(1)]
    if _joined(characters) == text and "\xa0" not in text:
        return plain
    characters = _tidy_spaces(characters)
    starts, ends = [each[1] for each in characters], [each[2] for each in characters]
    return Visible(_joined(characters), starts, ends)


class _Reader(HTMLParser):
    def __init__(self, text: str) -> None:
        super().__init__(convert_charrefs=False)
        self.characters: list[_Character] = []
        self._text = text
        self._lines = [0, *(match.end() for match in re.finditer("\n", text))]
        self._hidden = False
        # The parser takes any "<b" for a tag and any "&D" for an entity. It is given a copy of
        # the same length with only the real tags, and the characters are read from the original.
        self.feed(_OPENING.sub(_keep_real_tag, text).replace("&", "+"))
        self.close()

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._pass_tag(tag, opens=True)

    def handle_endtag(self, tag: str) -> None:
        self._pass_tag(tag, opens=False)

    def handle_data(self, data: str) -> None:
        at = self._offset()
        end = at if self._hidden else min(at + len(data), len(self._text))
        while at < end:
            entity = _ENTITY.match(self._text, at, end)
            after = entity.end() if entity else at + 1
            self.characters += [(char, at, after) for char in html.unescape(self._text[at:after])]
            at = after

    def _pass_tag(self, tag: str, *, opens: bool) -> None:
        if tag in _HIDDEN:
            self._hidden = opens
        elif tag in _BLOCKS:
            self.characters.append(("\n", self._offset(), self._offset()))

    def _offset(self) -> int:
        line, column = self.getpos()
        return self._lines[line - 1] + column


def _keep_real_tag(match: re.Match[str]) -> str:
    name = (match["name"] or "").lower()
    is_tag = name in _ELEMENTS or ":" in name or (name and re.search(r"=[\"']", match[0]))
    return match[0] if match["special"] or is_tag else f"+{match[0][1:]}"


def _tidy_spaces(characters: Sequence[_Character]) -> list[_Character]:
    """Each run of white space becomes one space or one line break, and none is at either end."""
    kept: list[_Character] = []
    for char, start, end in characters:
        if not char.isspace():
            kept.append((char, start, end))
        elif kept and not kept[-1][0].isspace():
            kept.append(("\n" if char == "\n" else " ", start, end))
        elif kept and char == "\n":
            kept[-1] = (char, *kept[-1][1:])
    return kept[:-1] if kept and kept[-1][0].isspace() else kept


def _joined(characters: Sequence[_Character]) -> str:
    return "".join(each[0] for each in characters)
