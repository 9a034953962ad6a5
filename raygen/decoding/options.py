"""The settings of the search, which every task and method shares. Importing this needs no torch."""

from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from raygen.section import Section

Belief = Literal["bayes", "literal", "uniform"]

MAX_BEAM_SIZE = 256
MAX_NEW_TOKENS = 1024


class Need(StrEnum):
    """What a method or a setting needs of a system. The values complete "it needs ...".

    A setting states its needs in its annotation, as `Annotated[int, Need.EXTRACTOR]`.
    """

    SPEAKER = "a speaker, which a system that only extracts sentences does not have"
    LISTENER = (
        "a listener. Train one with `systems: [reconstructor]`; for hf:, give --listener hf:NAME, "
        'or a --reverse-prompt such as "{text} That is a summary of:"'
    )
    SECOND_SPEAKER = (
        "a second speaker. Train one with `systems: [ensemble]`; for hf:, give --second-speaker"
    )
    CONTRAST = "a speaker whose tokens it can steer, which a server or an entity baseline is not"
    DISTRACTORS = "a task with a choice of distractors: records, or a prompted model"
    EXTRACTOR = "a document to extract sentences from"
    EXEMPLARS = "training texts to borrow from, which only a model of entity lists can keep"
    PROMPT = "a prompted model, such as hf:NAME"
    STEPWISE = "a model that runs in raygen's own search, where a server gives only whole texts"
    ENDPOINT = "a model behind a server, such as openai:NAME"
    ATTRIBUTES = "a model that writes from attributes: openai:NAME, or hf:NAME with --attributes"


class SearchOptions(Section):
    beam_size: Annotated[int, Need.STEPWISE] = Field(
        default=10, ge=1, le=MAX_BEAM_SIZE, description="The width of the search."
    )
    length_penalty: Annotated[float, Need.STEPWISE] = Field(
        default=0.0, ge=-5, le=5, description="Above 0 favours longer texts."
    )
    max_new_tokens: int | None = Field(
        default=None, ge=1, le=MAX_NEW_TOKENS, description="The longest text, in tokens."
    )
    word_bonus: Annotated[float, Need.STEPWISE] = Field(
        default=0.0, ge=-10, le=10, description="Add this to the score of each word."
    )
    exemplar_bonus: Annotated[float, Need.EXEMPLARS] = Field(
        default=0.0, ge=0, le=100, description="For entities: favour similar lists' wording."
    )
    no_repeat: Annotated[int, Need.STEPWISE] = Field(
        default=0, ge=0, le=20, description="Never repeat an n-gram of N words."
    )
    diversity: Annotated[float, Need.STEPWISE] = Field(
        default=0.0, ge=0, le=100, description="The penalty for candidates that share a prefix."
    )
    verify: bool = Field(
        default=False, description="Prefer texts that pass the check, and try harder if none does."
    )
    consensus: Annotated[int, Need.STEPWISE] = Field(
        default=0, ge=0, le=MAX_BEAM_SIZE, description="Prefer the text most like N sampled ones."
    )
    n_best: int | None = Field(
        default=None, ge=1, le=MAX_BEAM_SIZE, description="Keep the N best texts in `candidates`."
    )
    samples: Annotated[int | None, Need.STEPWISE] = Field(
        default=None, ge=1, le=64, description="Keep N sampled texts in `candidates`."
    )
    variety: Annotated[int | None, Need.STEPWISE] = Field(
        default=None, ge=1, le=64, description="Spread up to N checked wordings over similar rows."
    )
    seed: int = Field(default=1, ge=0, description="The seed of all sampling.")
    ban: list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]] = Field(
        default=[], description="Keep this word or phrase out of every text. May be repeated."
    )

    @field_validator("ban", mode="before")
    @classmethod
    def _accept_one_phrase(cls, value: object) -> object:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _refuse_variety_with_candidates(self) -> Self:
        if self.variety and (self.n_best or self.samples):
            raise ValueError("variety gives each row one text, so leave out n_best and samples")
        return self

    @property
    def sampled(self) -> int | None:
        """How many texts to sample for each row, if any."""
        return self.samples or self.variety

    @property
    def wanted(self) -> int:
        """How many texts each row gets."""
        return self.sampled or self.n_best or 1

    @property
    def rejects_faults(self) -> bool:
        """Whether a text that fails a check is passed over, and another is looked for."""
        return self.verify or bool(self.ban)
