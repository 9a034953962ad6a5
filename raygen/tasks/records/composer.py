"""From records to texts: search, try harder where the fact check fails, and choose.

Searching does not depend on λ, and choosing needs no model.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice

from raygen.config import MAX_BEAM_SIZE, Decode, Method
from raygen.decoding.consensus import Consensus
from raygen.decoding.rescoring import combined_score
from raygen.models.shape import Facts
from raygen.tasks.records.checking.verdict import Verdict, judge
from raygen.tasks.records.codec import Codec
from raygen.tasks.records.proposer import Brief, Candidate, Proposer
from raygen.tasks.records.table.notation import ACT
from raygen.tasks.records.table.schema import PLACED

Pool = list[Candidate]
Outline = list[Pool]  # a text is one candidate from each pool, one after the other

_RETRY = {"alpha": 1.0, "belief": "uniform"}
_MIN_RETRY_BEAM = 24


@dataclass(frozen=True, slots=True)
class Draft:
    """A text with its placeholders still in."""

    words: tuple[str, ...]
    finished: bool
    verdict: Verdict
    unsupported: tuple[range, ...]  # of `words`
    # None if a part of the text is plain, and so was not written by the speaker.
    speaker_logprob: float | None
    listener_logprob: float | None
    score: float | None

    @property
    def is_faithful(self) -> bool:
        return not (self.verdict.faults or self.unsupported)


class Composer:
    def __init__(self, proposer: Proposer, decode: Decode) -> None:
        self.proposer = proposer
        self._codec = proposer.codec
        least = max(decode.beam_size, decode.n_best or 1, 2 * (decode.samples or 0))
        self._decode = decode.updated({"beam_size": least})

    def search(self, briefs: Sequence[Brief]) -> list[Outline]:
        """A record wider than training's is written in groups of attributes.

        One with a gap that training never had is stated plainly.
        """
        codec = self._codec
        gappy = (brief for brief in briefs if codec.gap(codec.table.stated(brief.facts)))
        plain = {brief: found for brief in gappy if (found := self.proposer.plain(brief))}
        groups = [self._divide(brief, codec.widest) for brief in briefs if brief not in plain]
        outlines = iter(self._in_groups(groups))
        return [[[plain[brief]]] if brief in plain else next(outlines) for brief in briefs]

    def _in_groups(self, groups: Sequence[list[Brief]]) -> list[Outline]:
        """Records share their groups. Whether whole records are shared is up to the caller."""
        keyed = [
            [(brief, None if each[1:] else at) for brief in each] for at, each in enumerate(groups)
        ]
        distinct = list(dict.fromkeys(key for each in keyed for key in each))
        found = self._outline([brief for brief, _ in distinct])
        outlines = dict(zip(distinct, found, strict=True))
        return [[pool for key in each for pool in outlines[key]] for each in keyed]

    def _outline(self, briefs: Sequence[Brief]) -> list[Outline]:
        pools = self.proposer.propose(briefs, self._decode)
        if self._decode.verify:
            self._try_harder(briefs, pools)
        if self._decode.consensus:
            pools = list(
                map(_weighed, pools, self.proposer.consult(briefs, self._decode.consensus))
            )
        if self._decode.verify:
            pools = list(map(self._or_plain, briefs, pools))
        outlines = [[pool] for pool in pools]

        # What still fails is said in two halves, which go the same way.
        halves = {
            at: self._divide(brief, len(self._codec.table.stated(brief.facts)) - 1)
            for at, (brief, pool) in enumerate(zip(briefs, pools, strict=True))
            if self._decode.verify
            and all(any(c.flaws) for c in pool)
            and not self._at_the_limit(pool)
        }
        halves = {at: each for at, each in halves.items() if len(each) > 1}
        if halves:
            for at, outline in zip(halves, self._in_groups(list(halves.values())), strict=True):
                outlines[at] = min(outlines[at], outline, key=_fewest_flaws)
        return outlines

    def _try_harder(self, briefs: Sequence[Brief], pools: list[Pool]) -> None:
        """Search wider, and contrast the record with what its best text was heard to say."""
        wanted = self._decode.samples or 1
        short = [at for at, pool in enumerate(pools) if len(_flawless(pool, wanted)) < wanted]
        wider = min(max(3 * self._decode.beam_size, _MIN_RETRY_BEAM), MAX_BEAM_SIZE)
        retried = self.proposer.propose(
            [self._against_itself(briefs[at].facts, pools[at]) for at in short],
            self._decode.updated(_RETRY | {"beam_size": wider}),
            hold_end=True,
        )
        for at, more in zip(short, retried, strict=True):
            known = {candidate.hypothesis.tokens for candidate in pools[at]}
            # The contrast only steers the search: its finds compete on the speaker's own score.
            pools[at] += [
                replace(c, hypothesis=replace(c.hypothesis, score=c.hypothesis.logprob))
                for c in more
                if c.hypothesis.tokens not in known
            ]

    def _or_plain(self, brief: Brief, pool: Pool) -> Pool:
        """If the speaker has no true text, the facts are stated plainly."""
        failed = all(candidate.faults for candidate in pool) and not self._at_the_limit(pool)
        plain = self.proposer.plain(brief) if failed else None
        return [*pool, plain] if plain else pool

    def _at_the_limit(self, pool: Pool) -> bool:
        """Splitting the record cannot help when max_new_tokens cut the text."""
        return bool(self._decode.max_new_tokens) and not all(c.hypothesis.finished for c in pool)

    def _against_itself(self, facts: Facts, pool: Pool) -> Brief:
        heard = min(pool, key=lambda candidate: candidate.faults).reading.heard
        slots = zip(self._codec.table.slots, facts, self._codec.table.audible(facts), heard)  # noqa: B905
        return Brief(
            facts,
            tuple(
                own if slot.attribute == ACT or said == meant == PLACED else said
                for slot, own, meant, said in slots
            ),
        )

    def _divide(self, brief: Brief, width: int) -> list[Brief]:
        """As few even groups of at most `width` attributes as hold all of the brief's."""
        codec = self._codec
        stated = codec.table.stated(brief.facts)
        rest = [name for name in stated if name not in codec.subject]
        opening = [name for name in stated if name in codec.subject]
        anchors = [name for name in stated if name in codec.anchors]
        if len(stated) <= width:
            return [brief]

        groups = [opening]
        places = len(rest) + len(opening) - len(anchors)  # besides the anchors, which all have
        count = math.ceil(places / max(width - len(anchors), 1))
        size = len(anchors) + math.ceil(places / max(count, 2))
        for name in rest:
            names_only_its_subject = groups[-1] == anchors or groups[-1] == opening[:1]
            if len(groups[-1]) >= size and not names_only_its_subject:
                groups.append(list(anchors))
            groups[-1].append(name)
        return [
            Brief(*(codec.table.only(facts, group) if facts else None for facts in brief))  # type: ignore[arg-type]
            for group in groups
        ]


def choose(
    codec: Codec, facts: Facts, outline: Outline, method: Method, decode: Decode
) -> list[Draft]:
    """The best text, and after it as many others as `n_best` or `samples` asks for."""
    weight = decode.rescoring_weight(method)

    def score(candidate: Candidate) -> float:
        own = candidate.agreement
        if own is None:
            own = candidate.hypothesis.normalised(decode.length_penalty)
        return combined_score(own, candidate.rescore, weight=weight)

    def rank(pool: Pool) -> Pool:
        by_score = sorted(pool, key=score, reverse=True)
        if not decode.verify:
            return by_score
        flawless = _flawless(by_score, wanted)
        return flawless if len(flawless) == wanted else sorted(by_score, key=lambda c: c.flaws)

    wanted = decode.samples or decode.n_best or 1
    ranked = list(map(rank, outline))
    if decode.samples:
        ranked = [[c for c in pool if not c.faults] or pool[:1] for pool in ranked]
    drafts = []
    for place in range(min(wanted, max(map(len, ranked)))):
        parts = [pool[place % len(pool)] for pool in ranked]
        verdict = judge(
            codec.table,
            codec.table.audible(facts),
            [part.reading.heard for part in parts],
            foreign={name for part in parts for name in part.reading.surplus},
            unplaced={name for part in parts for name in part.reading.unsaid},
        )
        starts = accumulate((len(part.reading.words) for part in parts), initial=0)
        scored = not any(part.reading.is_plain for part in parts)
        drafts.append(
            Draft(
                words=tuple(word for part in parts for word in part.reading.words),
                finished=all(part.hypothesis.finished for part in parts),
                verdict=verdict,
                unsupported=tuple(
                    range(start + clause.start, start + clause.stop)
                    for part, start in zip(parts, starts, strict=False)
                    for clause in part.reading.unsupported
                ),
                speaker_logprob=sum(p.hypothesis.logprob for p in parts) if scored else None,
                listener_logprob=sum(p.listener_logprob for p in parts) if scored else None,
                score=sum(map(score, parts)) if scored else None,
            )
        )
    return drafts


def _flawless(pool: Pool, most: int) -> Pool:
    return list(islice((each for each in pool if not any(each.flaws)), most))


def _weighed(pool: Pool, consensus: Consensus) -> Pool:
    return [replace(c, agreement=consensus.agreement(c.hypothesis.tokens)) for c in pool]


def _fewest_flaws(outline: Outline) -> tuple[int, int, int]:
    """Of two texts with plain sentences, the one with fewer words in them is the better."""
    best = [min(pool, key=lambda candidate: candidate.flaws) for pool in outline]
    plain_words = sum(len(each.reading.words) for each in best if each.reading.is_plain)
    return sum(each.faults for each in best), plain_words, sum(c.reading.is_loose for c in best)
