"""The ways in which the metrics split text into lower-case words."""

from collections.abc import Callable, Sequence

from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from sacrebleu.tokenizers.tokenizer_intl import TokenizerV14International

from raygen.metrics import java
from raygen.metrics.metric import Words
from raygen.metrics.text import tidy

Tokenizer = Callable[[Sequence[str]], list[Words]]

# Brackets are kept, as in COCO: its list has them in upper case, but its tokens are lower-case.
_PUNCTUATION = {"''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"}
# The PTB tokeniser looks past the end of a line, to the next word or to a closing quote.
# With this line between texts, the tokens of one do not depend on the text that follows it.
_SEPARATOR = "\n' \"\n"


def spaces(texts: Sequence[str]) -> list[Words]:
    return [tuple(text.lower().split()) for text in texts]


def lines(texts: Sequence[str]) -> list[Words]:
    """Split into lines only, for rouge-score, which does its own word splitting."""
    return [tuple(text.lower().splitlines()) for text in texts]


def international(texts: Sequence[str]) -> list[Words]:
    """The tokenisation of mteval-v14, which splits off all punctuation."""
    split = TokenizerV14International()
    return [tuple(split(tidy(text).lower()).split()) for text in texts]


def mteval(texts: Sequence[str]) -> list[Words]:
    """The tokenisation of mteval-v13a."""
    split = Tokenizer13a()
    return [tuple(split(tidy(text).lower()).split()) for text in texts]


def ptb(texts: Sequence[str]) -> list[Words]:
    """The COCO caption evaluation's tokenisation: Stanford's tokeniser, with punctuation removed.

    The program answers only when its input ends, so each call runs it once.
    """
    command = java.command(
        "tokenizer/stanford-corenlp-3.4.1.jar",
        "edu.stanford.nlp.process.PTBTokenizer",
        *("-preserveLines", "-lowerCase", "-options", "untokenizable=noneDelete"),
    )
    document = "".join(tidy(text) + _SEPARATOR for text in texts)
    lines = java.run("the PTB tokeniser", command, document).splitlines()
    return [
        tuple(word for word in line.decode().split(" ") if word and word not in _PUNCTUATION)
        for line in lines[::2]
    ]
