"""A prompted model, as the bulk path uses it."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import pyarrow as pa

from raygen.config import Decode, Method
from raygen.decoding.interfaces import Hypothesis, Tokens
from raygen.decoding.rescoring import combined_score
from raygen.errors import BadRow, Refused
from raygen.storage.tables import holds_codes, longest_column, need_column
from raygen.tasks.prompted.distractors import Distractors, Passage, Values
from raygen.tasks.prompted.model import Model
from raygen.tasks.prompted.template import Template
from raygen.tasks.records.table.rows import read_cell
from raygen.tasks.writer import SCORES, ColumnMapping, Outcome, Request, candidates_field

_LONGEST = "(longest column)"
_RIVAL = "(rival)"
_LISTED_CHARACTERS = 30


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    length: int  # in tokens
    speaker_logprob: float
    score: float
    limits: tuple[str, ...]  # that were hit
    listener_logprob: float | None = None


class PromptedWriter:
    def __init__(self, speaker: Model, listener: Model, method: Method, decode: Decode) -> None:
        self.speaker, self._listener, self._method, self._decode = speaker, listener, method, decode
        self._prompt = Template.parse(decode.prompt or f"{{{_LONGEST}}}", "--prompt")
        self._reverse = Template.parse(decode.reverse_prompt or "{text}", "--reverse-prompt")
        if self._reverse.names != ("text",):
            raise Refused("--reverse-prompt takes only {text}, which stands for a candidate")
        self._distractors = Distractors(decode.distractor, self._prompt.names)
        self._wanted = decode.n_best or decode.samples
        self.expected_columns = self._prompt.names if decode.prompt else ()
        self.extra_fields = [candidates_field()] if self._wanted else []

    def map_columns(self, sample: pa.Table) -> ColumnMapping:
        def column(name: str) -> str:
            return _column_of_texts(others) if name == _LONGEST else need_column(name, sample)

        names, rival = sample.column_names, self._distractors.column
        others = sample.drop_columns([column(rival)] if rival and names[1:] else [])
        columns = {name: column(name) for name in self._prompt.names}
        read = list(columns.values())
        self._distractors.check(list(zip(*(map(_text, sample[n].to_pylist()) for n in read))))  # noqa: B905
        if rival:
            columns[_RIVAL] = column(rival)
        return ColumnMapping(columns, read, [name for name in names if name not in read], [])

    def parse(self, row: Mapping[str, Any]) -> Request:
        values = tuple(_text(row[name]) for name in self._prompt.names)
        if not any(values):
            raise BadRow("the row has nothing to fill the prompt with")
        passages: tuple[Passage, ...] = (Passage(values),)
        if self._method == "distractor":
            passages = self._distractors.passages(values, _text(row.get(_RIVAL)))
        return Request(passages, passages)

    def decode(self, keys: Sequence[Sequence[Passage]]) -> list[list[list[Text]]]:
        passages = [passage for key in keys for passage in key]
        fitted = [[self.fitted(values) for values in each if values] for each in passages]
        found = self.speaker.search([[tokens for tokens, _ in each] for each in fitted])
        losses = (
            self._losses(p.values, *own) for p, (own, *_) in zip(passages, fitted, strict=True)
        )
        pools = [
            [self._as_text(hypothesis, lost) for hypothesis in hypotheses]
            for lost, hypotheses in zip(losses, found, strict=True)
        ]
        if self._method == "reconstructor":
            pools = self._reranked([" ".join(each.values) for each in passages], pools)
        best = (_distinct(pool)[: self._wanted or 1] for pool in pools)
        return [[next(best) for _ in key] for key in keys]

    def render(self, request: Request, draft: list[list[Text]]) -> Outcome:
        places = range(max(map(len, draft)))
        candidates = [_joined([pool[at % len(pool)] for pool in draft]) for at in places]
        if not candidates[0]["text"]:
            raise BadRow("the model wrote nothing")
        limits = dict.fromkeys(limit for pool in draft for limit in pool[0].limits)
        return Outcome(
            generated_text=candidates[0]["text"],
            status="truncated" if limits else "ok",
            detail="; ".join(limits) or None,
            **{name: candidates[0][name] for name in SCORES},
            extra={"candidates": candidates} if self._wanted else {},
        )

    def profile(self, rows: Iterable[Mapping[str, Any]]) -> list[str]:
        cut = sum(any(self.fitted(p.values)[1] for p in self.parse(row).content) for row in rows)
        return [f"{cut:,} rows are longer than the model reads, and will be truncated."]

    def fitted(self, values: Values) -> tuple[Tokens, bool]:
        prompter = self.speaker.prompter
        return prompter.fitted(self._prompt.fill, values, prompter.room(self.speaker.max_length))

    def _losses(self, values: Values, tokens: Tokens, cut: bool) -> list[str]:
        """What of the input did not reach the model."""
        prompter = self.speaker.prompter
        room = prompter.room(self.speaker.max_length)
        losses = [f"the input was cut to the {room} tokens that the model reads"] if cut else []
        if prompter.tokenizer.unk_token_id in tokens and (
            unknown := prompter.unknown(self._prompt.fill, values, room)
        ):
            losses.append(f"the model cannot read {' '.join(unknown[:_LISTED_CHARACTERS])}")
        return losses

    def _as_text(self, hypothesis: Hypothesis, losses: Sequence[str]) -> Text:
        speaker, limits = self.speaker, list(losses)
        if speaker.prompter.tokenizer.unk_token_id in hypothesis.tokens:
            limits.append("the text lacks a character that the model has no token for")
        forced_end = speaker.speaker.settings.tokens("forced_eos_token_id")
        if not hypothesis.finished or (forced_end and hypothesis.length == speaker.max_length):
            limits.append(f"the text reached the limit of {speaker.max_length} tokens")
        score = hypothesis.normalised(self._decode.length_penalty)
        return Text(
            speaker.text(hypothesis), hypothesis.length, hypothesis.logprob, score, tuple(limits)
        )

    def _reranked(self, inputs: Sequence[str], pools: Sequence[list[Text]]) -> list[list[Text]]:
        """The listener is asked for as much of the input as fits beside any candidate."""
        prompter, decode = self._listener.prompter, self._decode
        pairs = []
        for source, pool in zip(inputs, pools, strict=True):
            room = prompter.room(prompter.positions // 2)
            prompts = [prompter.fitted(self._reverse.fill, [t.text], room)[0] for t in pool]
            said = prompter.continuation(source, max(map(len, prompts)))
            pairs += [(prompt, said) for prompt in prompts]
        heard = iter(self._listener.score(pairs))

        def rescored(pool: list[Text]) -> Iterator[Text]:
            # On the speaker's scale, and the same for all, so that it favours no length.
            scale = fmean(text.length for text in pool) ** decode.length_penalty
            for text, logprob in zip(pool, heard, strict=False):
                score = combined_score(text.score, logprob / scale, weight=decode.lambda_)
                yield replace(text, listener_logprob=logprob, score=score)

        return [sorted(rescored(pool), key=lambda text: -text.score) for pool in pools]


def _distinct(pool: Sequence[Text]) -> list[Text]:
    """The first of each: several runs of tokens can spell one text."""
    first: dict[str, Text] = {}
    for each in pool:
        first.setdefault(each.text, each)
    return list(first.values())


def _column_of_texts(table: pa.Table) -> str:
    if names := [name for name in table.column_names if not holds_codes(table[name])]:
        return longest_column(table.select(names))
    raise Refused("the input has no column of texts; to use another, give --prompt '{NAME}'")


def _text(cell: Any) -> str:
    """As it is, but for two things that differ with the program that saved it."""
    value = cell.strip() if isinstance(cell, str) else read_cell(cell)
    text = value if isinstance(value, str) else ", ".join(value)
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def _joined(texts: Sequence[Text]) -> dict[str, Any]:
    heard = [text.listener_logprob for text in texts if text.listener_logprob is not None]
    return {
        "text": "\n".join(filter(None, (text.text for text in texts))),
        "speaker_logprob": sum(text.speaker_logprob for text in texts),
        "listener_logprob": sum(heard) if heard else None,
        "score": sum(text.score for text in texts),
    }
