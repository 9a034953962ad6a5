"""A system: some trained parts, a method, and the settings to decode with."""

from typing import Literal

from pydantic import Field

from raygen.config.section import Section

Method = Literal["base", "ensemble", "reconstructor", "distractor"]
Precision = Literal["float32", "int8", "bf16"]

MAX_BEAM_SIZE = 256
MAX_NEW_TOKENS = 1024


class Decode(Section):
    beam_size: int = Field(default=10, ge=1, le=MAX_BEAM_SIZE)
    lambda_: float = Field(default=0.4, ge=0, le=1, alias="lambda")
    alpha: float = Field(default=0.2, ge=0, le=100)
    length_penalty: float = Field(default=0.0, ge=-5, le=5)
    belief: Literal["bayes", "literal", "uniform"] = "bayes"
    distractor: str = "masked"  # or "empty", "mask:ATTRIBUTE", "column:NAME"
    plausible: float = Field(default=0.0, ge=0, le=1)  # the distractor promotes no word below this
    diversity: float = Field(default=0.0, ge=0, le=100)  # what a sibling in the beam loses a rank
    sentences: int | None = Field(default=None, ge=1, le=60)  # to extract; None: until the stop
    verify: bool = False  # prefer texts that pass the fact check, and try harder if none does
    consensus: int = Field(default=0, ge=0, le=MAX_BEAM_SIZE)  # texts to draw and agree with
    word_bonus: float = Field(default=0.0, ge=-10, le=10)  # added to each word's score
    no_repeat: int = Field(default=0, ge=0, le=20)  # the length of a run of words to say only once
    max_new_tokens: int | None = Field(default=None, ge=1, le=MAX_NEW_TOKENS)
    n_best: int | None = Field(default=None, ge=1, le=MAX_BEAM_SIZE)
    samples: int | None = Field(default=None, ge=1, le=64)
    seed: int = Field(default=1, ge=0)  # for `samples`
    precision: Precision = "float32"
    # For a pretrained model that was not fine-tuned.
    prompt: str | None = None
    reverse_prompt: str | None = None
    listener: str | None = None
    ignore_settings: list[str] = Field(default=[])

    def rescoring_weight(self, method: Method) -> float:
        """λ, for the methods that rescore."""
        return self.lambda_ if method in ("reconstructor", "ensemble") else 0.0


class System(Section):
    method: Method
    parts: dict[str, str]  # role (speaker, listener, rescorer) to part name
    decode: Decode
