"""METEOR 1.5 (Denkowski and Lavie 2014) for English.

The authors' program aligns each text with its references. It takes seconds to load, so one process
serves every call. Its counts are added up and scored here, which lets the bootstrap resample them.
"""

import contextlib
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from typing import IO

from raygen.errors import Failed
from raygen.metrics import java
from raygen.metrics.metric import Metric, References, Words
from raygen.metrics.paraphrases import write_paraphrases

ALPHA, BETA, GAMMA, DELTA = 0.85, 0.2, 0.6, 0.75
MATCH_WEIGHTS = (1.0, 0.6, 0.8, 0.6)  # exact, stem, synonym, paraphrase

# The program's counts come in pairs, for the text and for its best reference: words; function
# words; for each kind of match, matched content words and matched function words. Then come
# the number of chunks and one more pair, the matched words.
_TEXT, _REFERENCE = 0, 1
_CHUNKS = 4 + 4 * len(MATCH_WEIGHTS)


class Meteor(Metric):
    signature = "METEOR|version:1.5|lang:en|case:lc|tok:ptb|norm:yes"

    def __init__(self, references: References) -> None:
        self._references = [list(map(_as_line, group)) for group in references]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        with tempfile.TemporaryFile() as table:  # it has no name, so nothing is ever left behind
            write_paraphrases({text for group in self._references for text in group}, table)
            table.seek(0)
            options = ("-stdio", "-l", "en", "-norm", "-a", f"/dev/fd/{table.fileno()}")
            # If this process is killed, the program's standard input closes and it exits.
            self._process = subprocess.Popen(
                java.command(java.METEOR, "Meteor", "-", "-", *options),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                pass_fds=[table.fileno()],
            )
        self._stop = weakref.finalize(self, _stop, self._process, self._errors)

    def statistics(self, row: int, words: Words) -> Sequence[float]:
        counts = self._ask(" ||| ".join(["SCORE", *self._references[row], _as_line(words)]))
        if counts[_CHUNKS] == 1 and counts[_CHUNKS + 1 :] == counts[:2]:
            counts[_CHUNKS] = 0  # a text that matches in full has no fragmentation penalty
        return counts

    def score(self, totals: Sequence[float]) -> float:
        chunks, *matched = totals[_CHUNKS:]
        if not all(matched):
            return 0.0
        precision, recall = _share_matched(totals, _TEXT), _share_matched(totals, _REFERENCE)
        mean = precision * recall / (ALPHA * precision + (1 - ALPHA) * recall)
        fragmentation = chunks / (sum(matched) / 2)
        return float(100 * mean * (1 - GAMMA * fragmentation**BETA))

    def close(self) -> None:
        self._stop()

    def _ask(self, line: str) -> list[float]:
        assert self._process.stdin
        assert self._process.stdout
        with contextlib.suppress(BrokenPipeError):  # reported below, with Java's reason
            self._process.stdin.write(f"{line}\n".encode())
            self._process.stdin.flush()
        answer = self._process.stdout.readline()
        with contextlib.suppress(ValueError):
            if len(counts := [float(field) for field in answer.split()]) == _CHUNKS + 3:
                return counts
        self._errors.seek(0)
        raise Failed(f"METEOR stopped: {java.error_message(self._errors.read() + answer)}")


def _as_line(words: Words) -> str:
    return " ".join(words).replace("|", "| ")


def _share_matched(totals: Sequence[float], side: int) -> float:
    words, function_words, *matches = totals[side:_CHUNKS:2]
    matched = sum(
        weight * (DELTA * content + (1 - DELTA) * function)
        for weight, content, function in zip(
            MATCH_WEIGHTS, matches[::2], matches[1::2], strict=True
        )
    )
    return matched / (DELTA * (words - function_words) + (1 - DELTA) * function_words)


def _stop(process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
    with errors, contextlib.suppress(BrokenPipeError), process:
        process.kill()
    process.wait()
