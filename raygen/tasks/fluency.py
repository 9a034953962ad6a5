"""How well texts read, to a pretrained language model that takes no part in writing them.

The measure is SLOR (Pauls and Klein 2012): the mean over tokens of the model's log-probability
less the token's unigram log-probability. Perplexity alone would favour texts that are padded with
stock phrases. The unigrams are counted in the judged texts, so a system gains nothing by using few
and common words.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch

from raygen.decoding.batches import score_pairs
from raygen.errors import Refused
from raygen.metrics.bootstrap import Statistics
from raygen.models.packed import for_decoding
from raygen.models.pretrained.checkpoint import Checkpoint
from raygen.models.pretrained.network import DecoderOnly, family_of
from raygen.models.pretrained.prompts import first_token

_MAX_TOKENS = 256  # of a text
_BATCH_TOKENS = 768
_PLAIN_QUOTES = str.maketrans("“”‘’", "\"\"''")  # a curly one is several tokens to many models


def find_judge(name: str) -> Checkpoint:
    """Call this on the driver, where the user sees the size of a download."""
    try:
        found = Checkpoint.find(name)
        if family_of(found.config) is not DecoderOnly or first_token(found.tokenizer()) is None:
            raise Refused(f"{name} does not predict a text from left to right, as GPT-2 does")
        found.download()
    except Refused as error:
        raise Refused(f"tune.judge: {error}") from error
    return found


class FluencyJudge:
    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        self._tokenizer = checkpoint.tokenizer()
        self._network = for_decoding(checkpoint.network(), device, "float32")
        self._logprobs: dict[tuple[int, ...], float] = {(): 0.0}

    def statistics(self, texts: Sequence[str]) -> Statistics:
        """For each text, its log-odds and its number of tokens."""
        plain = [text.translate(_PLAIN_QUOTES) for text in texts]
        encoded = self._tokenizer(plain, add_special_tokens=False)["input_ids"]
        rows = [tuple(tokens[:_MAX_TOKENS]) for tokens in encoded]
        new = [row for row in dict.fromkeys(rows) if row not in self._logprobs]
        pairs = [((first_token(self._tokenizer),), row) for row in new]
        found = score_pairs(self._network, pairs, lambda size: _BATCH_TOKENS // size)
        self._logprobs.update(zip(new, found, strict=True))

        counts = Counter(chain(*rows))
        total = counts.total()
        unigram = {token: math.log(count / total) for token, count in counts.items()}
        return np.array(
            [(self._logprobs[row] - sum(unigram[t] for t in row), len(row)) for row in rows]
        )

    @staticmethod
    def score(totals: Sequence[float]) -> float:
        log_odds, tokens = totals
        return log_odds / max(tokens, 1)
