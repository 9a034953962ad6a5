"""The saved vocabulary that turns sentences into ids, and ids back into a sentence."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain

import torch
from pydantic import BaseModel

from raygen.checkers.entailment import Pinned
from raygen.decoding.interfaces import Tokens
from raygen.models.extractor import Document
from raygen.models.shape import UNKNOWN
from raygen.tasks.summary.sentences import MAX_SENTENCES, MAX_WORDS, key, keys, words
from raygen.text.words import UNSPACED

FIRST_WORD = UNKNOWN + 1

# A word that lost the neighbour it was joined to, such as a quote or a hyphen, needs a space.
_STANDS_ALONE = re.compile(rf"(?!n['’]t)(?:[^\W{UNSPACED}]|[$£€¥])", re.IGNORECASE)
_NO_SPACE_AFTER = frozenset("-/([“‘$£€¥")


class Codec(BaseModel):
    input_column: str
    words: list[str]  # each in its commonest form in training, with its leading space and case
    max_length: int  # of a rewritten sentence, in words
    checks_claims: bool = True  # off with `data.grounded: false`
    checker: Pinned | None = None  # None in folders of format 1, which use the default checker

    @property
    def size(self) -> int:
        return FIRST_WORD + len(self.words)

    def document(self, sentences: Sequence[str]) -> Document:
        read = [keys(sentence)[:MAX_WORDS] for sentence in sentences[:MAX_SENTENCES]]
        known = self._ids.get
        ids = [known(word, UNKNOWN) for word in chain.from_iterable(read)]
        return Document(torch.tensor(ids, dtype=torch.int32), torch.tensor(list(map(len, read))))

    def encode(self, *sentences: str) -> list[Tokens]:
        """Out-of-vocabulary words get temporary ids, which all of the sentences share."""
        known, size = self._ids.get, self.size
        rare: dict[str, int] = {}
        return [
            tuple(known(k) or rare.setdefault(k, size + len(rare)) for k in keys(each)[:MAX_WORDS])
            for each in sentences
        ]

    def texts(self, rewritings: Sequence[Tokens], sentence: str) -> list[str]:
        """Decode rewritings of `sentence`. Words copied from it keep their spelling and spacing."""
        [source], spelled = self.encode(sentence), words(sentence)
        places: dict[int, list[int]] = {}
        for at, token in enumerate(source):
            places.setdefault(token, []).append(at)

        def text(tokens: Tokens) -> str:
            pieces, last = list[str](), -1
            for token in tokens:
                usual = self.words[token - FIRST_WORD] if token < self.size else None
                at = next((at for at in places.get(token, ()) if at > last), None)
                if at is None and token in places:
                    at = places[token][0]
                moved_first = at == 0 and pieces and usual  # a moved first word loses its capital
                piece = usual or "" if at is None or moved_first else spelled[at]
                separated = at != last + 1 and pieces and _STANDS_ALONE.match(piece)
                pieces.append(
                    f" {piece}" if separated and pieces[-1][-1:] not in _NO_SPACE_AFTER else piece
                )
                last = last if at is None else at
            return "".join(pieces).strip()

        return list(map(text, rewritings))

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {key(word): token for token, word in enumerate(self.words, start=FIRST_WORD)}
