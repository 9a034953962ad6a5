"""Split documents into sentences, and sentences into words, for raw or tokenised text."""

import html
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from sentencex import segment

from raygen.metrics.text import tidy
from raygen.tasks.treebank import is_tokenised, readable
from raygen.text.words import UNSPACED

MAX_SENTENCES = 60  # that the extractor reads
MAX_WORDS = 100  # of a sentence

_WORD = re.compile(
    r" ?(?:(?-i:[a-zA-Z]++)(?= )"  # the commonest kind of word comes first, to save time
    rf"|(?:n['’]t|['’](?:s|m|d|re|ve|ll))\b|(?:[^\W\d_]\.){{2,}}|\d+(?:[.,:]\d+)+|--"
    rf"|[^\W{UNSPACED}]+?(?=n['’]t\b)|[^\W{UNSPACED}]+|\S)",
    re.IGNORECASE,
)
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")
# These match a mark and then look behind it, since `re` finds a leading character much faster.
_LONE_QUOTE = re.compile(r"""['"‘’“”](?<!\S.)(?!\S)""")
_LONE_STOP = re.compile(r"""[.?!](?<!\S.)(?!\S|(?<=[?!]) ['"’”])""")
_EMOTICON = re.compile(r"[()](?:(?<=\s[:;].)|(?<=\s[:;]-.))(?!\w)")
_NO_QUOTE = re.compile(r"""["”](?<=\d.)(?=[\s,.])|['‘’](?<!\w.)(?=\d\d)""")  # inches, and decades
_QUOTE = re.compile(r"""["“”]|(?<!\w)['‘’]|['‘’](?!\w)""")
_CLOSED = re.compile(r"""['"’”]+""")
_LONG_QUOTATION = 300  # characters
_PAIRS = zip("([{<（«`", ")]}>）»`", strict=True)  # noqa: RUF001
_BRACKETED = [re.compile(rf"\{left}([^\{left}\{right}]*)\{right}") for left, right in _PAIRS]
_MOST_IN_BRACKETS = 2  # sentences
_TAG_END = r"(?:\s[^<>=]*=[^<>]*|\s?/)?>"
_BLOCK_TAG = re.compile(rf"</?(?:p|div|li|ul|ol|h[1-6]|br|tr){_TAG_END}", re.IGNORECASE)
_TAG = re.compile(rf"</?[a-z][a-z\d]*{_TAG_END}", re.IGNORECASE)
_QUOTES = {'"': "“”", "'": "‘’"}


def sentences(document: str) -> list[str]:
    """A blank line or an HTML block always ends a sentence; a single line break does not."""
    if _BLOCK_TAG.search(document):
        document = html.unescape(_TAG.sub("", _BLOCK_TAG.sub("\n\n", document)))
    text = "\n\n".join(map(tidy, re.split(r"\n\s*\n", document)))
    pieces = _split_tokenised(text) if is_tokenised([text]) else _split_prose(text)
    return [tidy(piece) for piece in pieces if any(map(str.isalnum, piece))]


def summary_sentences(summary: str) -> list[str]:
    """A summary's lines if it has several, and otherwise the sentences of its one line."""
    lines = [tidy(line) for line in summary.splitlines() if any(map(str.isalnum, line))]
    return lines if len(lines) > 1 else sentences(summary)


def words(sentence: str) -> list[str]:
    """The words, each with its leading space if it has one. The first is always given one."""
    return _WORD.findall(" " + sentence)


def clipped(sentence: str) -> str:
    return "".join(words(sentence)[:MAX_WORDS]).strip()


def keys(sentence: str) -> list[str]:
    return list(map(key, words(sentence)))


@lru_cache(maxsize=1 << 17)
def key(word: str) -> str:
    return word.lstrip().lower().translate(_PLAIN_QUOTES)


def content(sentence: str) -> list[str]:
    """The lower-cased words without punctuation, which are those that ROUGE would count."""
    return [each for each in keys(sentence) if each[-1].isalnum() or len(each) > 2]


def detokenised(sentence: str) -> str:
    tokens = sentence.replace(" - ", "-").split()
    for mark, pair in _QUOTES.items():
        places = [at for at, token in enumerate(tokens) if token.translate(_PLAIN_QUOTES) == mark]
        if len(places) % 2 and places[0] == 0:
            tokens[places.pop(0)] = ""  # drop the mark of a quotation that spans sentences
        elif len(places) % 2:
            odd = places.pop()
            tokens[odd] = "'" if mark == "'" and odd and tokens[odd - 1].endswith("s") else ""
        for number, at in enumerate(places):
            tokens[at] = pair[number % 2]
    return "".join(f"{space}{word}" for space, word in readable(list(filter(None, tokens))))


def _split_prose(text: str) -> Iterator[str]:
    """sentencex never splits between quotes, so hide inch marks and those of long quotations."""
    for piece in _cut(text, _NO_QUOTE.sub("_", text)):
        is_long = len(piece) > _LONG_QUOTATION
        yield from _cut(piece, _QUOTE.sub(" ", piece)) if is_long else [piece]


def _cut(text: str, masked: str) -> Iterator[str]:
    """Cut `text` where sentencex cuts `masked`, of equal length, but after any closing quotes."""
    ends, masked = [0], _without_stray_brackets(masked)
    for piece in filter(None, map(str.strip, segment("en", masked))):
        end = max(masked.find(piece, ends[-1]), ends[-1]) + len(piece)
        ends.append(found.end() if (found := _CLOSED.match(text, end)) else end)
    return (text[start:end] for start, end in pairwise([*ends[:-1], len(text)]))


def _without_stray_brackets(text: str) -> str:
    """sentencex never splits between brackets, so hide those that are unlikely to be a pair."""

    def blank(found: re.Match[str]) -> str:
        inside = filter(str.strip, segment("en", found[1]))
        return f" {found[1]} " if len(list(inside)) > _MOST_IN_BRACKETS else found[0]

    text = _EMOTICON.sub(" ", text)
    for bracketed in _BRACKETED:
        text = bracketed.sub(blank, text)
    return text


def _split_tokenised(text: str) -> Iterator[str]:
    """Quotes are hidden from sentencex, since opening and closing ones look alike here. A full stop
    that is a token of its own is shown as `。`, so that it is not taken for an abbreviation's.
    """
    blanked = _without_stray_brackets(_LONE_QUOTE.sub(" ", _LONE_STOP.sub("。", text)))
    ends, quoting = [0], False
    for piece in filter(None, map(str.strip, segment("en", blanked))):
        end = max(blanked.find(piece, ends[-1]), ends[-1]) + len(piece)
        quoting ^= len(_LONE_QUOTE.findall(text, ends[-1], end)) % 2 == 1
        if quoting and _LONE_QUOTE.match(text, end + 1):
            end, quoting = end + 2, False
        ends.append(end)
    return (text[start:end] for start, end in pairwise(ends))
