"""Force given spans of tokens, in order, and leave the speaker free between them."""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from raygen.decoding.interfaces import Tokens


class ForcedSpans:
    """The speaker decides when a span starts, by saying `marker`. The span then costs nothing.

    It may say `most_words` words of its own, which are the tokens after `marker` in the vocabulary.
    """

    def __init__(
        self,
        spans: Sequence[Sequence[Tokens]],
        marker: int,
        end_token: int,
        most_words: int,
        device: torch.device,
    ) -> None:
        def padded(rows: Sequence[Sequence[int]]) -> Tensor:
            return pad_sequence(list(map(torch.tensor, rows)), True, end_token).to(device)

        self._marker, self._most_words = marker, most_words
        # An input's script is all that it must say: each marker with its span, and the end.
        self._scripts = padded(
            [[*(token for span in own for token in (marker, *span)), end_token] for own in spans]
        )
        # Where in the script each span ends, after a first entry for no span, [inputs, spans + 1].
        self._ends = padded([[0, *accumulate(len(span) + 1 for span in own)] for own in spans])

    def __call__(self, scores: Tensor, prefixes: Tensor, inputs: Tensor) -> Tensor:
        # These are all [inputs, beams]. The clamps only matter for beams that are ruled out.
        is_marker, ends = prefixes == self._marker, self._ends[inputs]
        begun = is_marker.sum(dim=2).clamp(max=ends.size(1) - 1)
        since_marker = (is_marker.flip(2).cumsum(dim=2) == 0).sum(dim=2)
        start = ends.gather(1, (begun - 1).clamp(min=0)) + 1
        done = ends.gather(1, begun).minimum(start + since_marker)

        due = self._scripts[inputs].gather(1, done).unsqueeze(2)
        out_of_words = prefixes.size(2) - done >= self._most_words
        forced = (due > self._marker) | out_of_words.unsqueeze(2)
        score_of_due = scores.gather(2, due).masked_fill_(forced, 0)
        scores = scores.masked_fill(forced, -torch.inf)
        scores[..., : self._marker + 1] = -torch.inf
        return scores.scatter_(2, due, score_of_due)
