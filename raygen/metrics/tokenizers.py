"""The ways in which the metrics split text into lower-case words."""

import subprocess
from collections.abc import Callable, Sequence

from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from sacrebleu.tokenizers.tokenizer_intl import TokenizerV14International

from raygen.errors import Failed
from raygen.metrics import java
from raygen.metrics.metric import Words
from raygen.metrics.text import tidy

Tokenizer = Callable[[Sequence[str]], list[Words]]

# Brackets stay: COCO's list names them in upper case, and its tokens are in lower case.
_PUNCTUATION = {"''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"}
# The PTB tokeniser looks past the end of a line, to the next word or to a closing quote.
# With this line between them, a text's words do not depend on the text that follows it.
_FENCE = "\n' \"\n"


def spaces(texts: Sequence[str]) -> list[Words]:
    return [tuple(text.lower().split()) for text in texts]


def lines(texts: Sequence[str]) -> list[Words]:
    """For rouge-score, which finds the words itself."""
    return [tuple(text.lower().splitlines()) for text in texts]


def international(texts: Sequence[str]) -> list[Words]:
    """As mteval-v14 does it, which parts all punctuation from its words."""
    split = TokenizerV14International()
    return [tuple(split(tidy(text).lower()).split()) for text in texts]


def mteval(texts: Sequence[str]) -> list[Words]:
    """As mteval-v13a does it."""
    split = Tokenizer13a()
    return [tuple(split(tidy(text).lower()).split()) for text in texts]


def ptb(texts: Sequence[str]) -> list[Words]:
    """As the COCO caption evaluation does it: Stanford's tokeniser, less the punctuation.

    The program answers only when its input ends, so each call runs it once.
    """
    command = java.command(
        "tokenizer/stanford-corenlp-3.4.1.jar",
        "edu.stanford.nlp.process.PTBTokenizer",
        *("-preserveLines", "-lowerCase", "-options", "untokenizable=noneDelete"),
    )
    document = "".join(tidy(text) + _FENCE for text in texts)
    result = subprocess.run(command, input=document.encode(), capture_output=True)
    lines = result.stdout.splitlines()
    if result.returncode or len(lines) != 2 * len(texts):
        raise Failed(f"the PTB tokeniser failed: {java.complaint(result.stderr or result.stdout)}")
    return [
        tuple(word for word in line.decode().split(" ") if word and word not in _PUNCTUATION)
        for line in lines[::2]
    ]
