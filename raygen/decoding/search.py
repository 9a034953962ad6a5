"""Batched beam search over any speaker.

Hypotheses finish as in transformers: only from among a step's best `beam_size` candidates, ranked
by score / length ** penalty, and an input stops once its best live beam, at its present length,
is no better than its worst finished one; or, with `stop_when_full`, once it has `beam_size`.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self, TypeVar

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from raygen.decoding.choice import Choice, top_k
from raygen.decoding.interfaces import Constraint, Hypothesis, Speaker, Tokens, by_parent
from raygen.hardware import flushing_denormals

T = TypeVar("T")


class _Beams(NamedTuple):
    tokens: Tensor  # [inputs, beams, length]
    scores: Tensor  # [inputs, beams]
    logprobs: Tensor  # [inputs, beams]

    def pick(self, beams: Tensor) -> Self:
        return type(self)(
            by_parent(self.tokens, beams),
            self.scores.gather(1, beams),
            self.logprobs.gather(1, beams),
        )

    def keep(self, inputs: Tensor) -> Self:
        return type(self)(*(values[inputs] for values in self))


@torch.inference_mode()
@flushing_denormals()
def beam_search(
    speaker: Speaker[T],
    inputs: Sequence[T],
    *,
    beam_size: int,
    max_length: int,
    length_penalty: float = 0.0,
    constraints: Sequence[Constraint] = (),
    choose: Choice = top_k,
    stop_when_full: bool = False,
) -> list[list[Hypothesis]]:
    """Up to `beam_size` hypotheses for each input, the best first."""
    if not inputs:
        return []
    state = speaker.start(inputs)
    prediction = state.predict()
    device = prediction.scores.device
    active = torch.arange(len(inputs), device=device)
    zeros = torch.zeros(len(inputs), 1, device=device)
    live = _Beams(active.new_empty(len(inputs), 1, 0), zeros, zeros)
    # The ranking scores of each active input's best finished hypotheses, [inputs, beam_size].
    best_finished = torch.full((len(inputs), beam_size), -torch.inf, device=device)
    finished: list[tuple[Tensor, _Beams]] = []

    for length in range(1, max_length + 1):
        scores = prediction.scores
        for constraint in constraints:
            scores = constraint(scores, live.tokens, active)
        # Each beam ends in at most one way, so twice the beam size leaves enough that go on.
        # A greedy search is over when its one beam ends.
        _, beams, vocabulary = scores.shape
        count = min(2 * beam_size, beams * vocabulary) if beam_size > 1 else 1
        totals, chosen = choose(scores, live.scores, count, active)
        parents, tokens = chosen // vocabulary, chosen % vocabulary
        candidates = _Beams(
            torch.cat([by_parent(live.tokens, parents), tokens.unsqueeze(2)], dim=2),
            totals,
            live.logprobs.gather(1, parents) + prediction.logprobs.flatten(1).gather(1, chosen),
        )

        ends = (tokens == speaker.end_token) | (length == max_length)
        ranking = candidates.scores.masked_fill(~ends, -torch.inf)[:, :beam_size]
        ranking = ranking / length**length_penalty
        best_finished = torch.cat([best_finished, ranking], dim=1).topk(beam_size).values
        rows, columns = ranking.isfinite().nonzero(as_tuple=True)
        finished.append((active[rows], _Beams(*(values[rows, columns] for values in candidates))))

        going_on = ends.byte().argsort(dim=1, stable=True)[:, :beam_size]
        candidates.scores.masked_fill_(ends, -torch.inf)
        live = candidates.pick(going_on)
        can_improve = live.scores.amax(dim=1) / length**length_penalty > best_finished[:, -1]
        if stop_when_full:
            can_improve &= best_finished[:, -1].isinf()
        kept = can_improve.nonzero().squeeze(1)
        if len(kept) == 0:
            break
        state.advance(parents.gather(1, going_on), tokens.gather(1, going_on))
        if len(kept) < len(active):
            # The last inputs fill the gaps, so that a state need move only those.
            gaps = (~can_improve[: len(kept)]).nonzero().squeeze(1)
            places = torch.arange(len(kept), device=device)
            kept = places.index_copy(0, gaps, kept[len(kept) - len(gaps) :])
            state.keep(kept)
            active, live, best_finished = active[kept], live.keep(kept), best_finished[kept]
        prediction = state.predict()

    found = _hypotheses(finished, len(inputs), speaker.end_token)
    return [
        sorted(hypotheses, key=lambda h: -h.normalised(length_penalty))[:beam_size]
        for hypotheses in found
    ]


def _hypotheses(
    finished: list[tuple[Tensor, _Beams]], inputs: int, end_token: int
) -> list[list[Hypothesis]]:
    found: list[list[Hypothesis]] = [[] for _ in range(inputs)]
    for owners, beams in finished:
        columns = (values.tolist() for values in (owners, *beams))
        for owner, tokens, score, logprob in zip(*columns, strict=True):
            ended = tokens[-1] == end_token
            text = tuple(tokens[:-1] if ended else tokens)
            found[owner].append(Hypothesis(text, score, logprob, ended))
    return found


@torch.inference_mode()
def forced_logprobs(speaker: Speaker[T], inputs: Sequence[T], texts: Sequence[Tokens]) -> Tensor:
    """log S0(text | input) for each pair, found by feeding the speaker the text; [pairs]."""
    ended = [torch.tensor([*text, speaker.end_token]) for text in texts]
    lengths = torch.tensor([len(text) for text in ended])
    state = speaker.start(inputs)
    steps = []
    for column in pad_sequence(ended).unsqueeze(2):  # [pairs, 1]
        logprobs = state.predict().logprobs.squeeze(1)
        tokens = column.to(logprobs.device)
        steps.append(logprobs.gather(1, tokens))
        state.advance(torch.zeros_like(tokens), tokens)
    padding = torch.arange(len(steps)) >= lengths.unsqueeze(1)
    return torch.cat(steps, dim=1).cpu().masked_fill(padding, 0).sum(dim=1)
