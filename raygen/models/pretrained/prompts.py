"""Turn text into a model's prompt: apply its chat template, and truncate to its context."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jinja2 import TemplateError

from raygen.decoding.interfaces import Tokens
from raygen.errors import BadRow

_DEFAULT_CONTEXT = 4096
_CHARACTERS_PER_TOKEN = 24  # more than any text averages, so a huge cell is not tokenised whole


@dataclass(frozen=True)
class Prompter:
    tokenizer: Any
    config: Any
    continues: bool = False  # whether the model's output directly continues the prompt
    opening: Sequence[Mapping[str, str]] = ()  # chat messages that come before every prompt

    @cached_property
    def positions(self) -> int:
        """The context length in tokens, limited to the sliding window if the model has one."""
        config = self.config
        windowed = getattr(config, "use_sliding_window", True)
        limits = [
            getattr(config, "max_position_embeddings", None),
            getattr(config, "sliding_window", None) if windowed else None,
            self.tokenizer.model_max_length,
        ]
        return min((n for n in limits if n and n < 1e9), default=_DEFAULT_CONTEXT)

    def room(self, new_tokens: int) -> int:
        """The most tokens that a prompt may have, given how many will be generated."""
        return self.positions - (0 if self.config.is_encoder_decoder else new_tokens)

    def tokens(self, text: str) -> Tokens:
        """The prompt's tokens, of which there is always at least one."""
        tokenizer, text = self.tokenizer, self.plain(text)
        if tokenizer.chat_template and not self.config.is_encoder_decoder:
            chat = [*self._chat_opening, {"role": "user", "content": text}]
            return tuple(
                tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
            )
        before = (self.plain(message["content"]) for message in self.opening)
        tokens = tokenizer.encode("\n\n".join([*before, text]))
        # After an end token that the tokenizer appends, the model would start a new document.
        ends = (tokenizer.eos_token_id, tokenizer.sep_token_id) if self.continues else ()
        while tokens and tokens[-1] in ends:
            tokens.pop()
        return tuple(tokens) or (first_token(tokenizer),)

    def bare(self, text: str) -> Tokens:
        return tuple(self.tokenizer.encode(self.plain(text), add_special_tokens=False))

    def continuation(self, text: str, prompt: int) -> Tokens:
        """The tokens of `text`, truncated to fit after a prompt that is `prompt` tokens long."""
        follows = not (self.config.is_encoder_decoder or self.tokenizer.chat_template)
        room = self.room(prompt) - 2
        return self.bare(" " * follows + text[: room * _CHARACTERS_PER_TOKEN])[:room]

    def fitted(
        self, fill: Callable[[Sequence[str]], str], values: Sequence[str], room: int
    ) -> tuple[Tokens, bool]:
        """The prompt, with its longest values truncated to fit, and whether any was truncated."""
        tokens, kept = self._fit(fill, values, room)
        return tokens, kept != list(values)

    def unknown(
        self, fill: Callable[[Sequence[str]], str], values: Sequence[str], room: int
    ) -> list[str]:
        """The characters of the fitted prompt that the model has no token for, each once."""
        text = self.plain(fill(self._fit(fill, values, room)[1]))
        found = self.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        spans = zip(found["input_ids"], found["offset_mapping"], strict=True)
        lost = (text[a:b] for token, (a, b) in spans if token == self.tokenizer.unk_token_id)
        return [char for char in dict.fromkeys("".join(lost)) if not char.isspace()]

    def _fit(
        self, fill: Callable[[Sequence[str]], str], values: Sequence[str], room: int
    ) -> tuple[Tokens, list[str]]:
        kept = [value[: room * _CHARACTERS_PER_TOKEN] for value in values]
        while (excess := len(tokens := self.tokens(fill(kept))) - room) > 0:
            if not any(kept):
                raise BadRow(f"the prompt is over the model's {room} tokens before it is filled in")
            at = max(range(len(kept)), key=lambda at: len(kept[at]))
            spans = self.tokenizer(kept[at], add_special_tokens=False, return_offsets_mapping=True)
            starts = [0, *(start for start, _ in spans["offset_mapping"])]
            # Cut at most half of a value at a time, so that two long values share the room.
            kept[at] = kept[at][: starts[max(len(starts) - excess, len(starts) // 2)]].rstrip()
        return tokens, kept

    def plain(self, text: str) -> str:
        """Insert a space into special tokens such as `</s>`, so that a user's text stays text."""
        return self._control.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text)

    @cached_property
    def _chat_opening(self) -> list[dict[str, str]]:
        chat = [{**message, "content": self.plain(message["content"])} for message in self.opening]
        try:
            self.tokenizer.apply_chat_template([*chat, {"role": "user", "content": ""}])
        except TemplateError:  # some templates, such as Gemma 2's, have no system role
            if not chat or chat[0]["role"] != "system":
                raise
            chat[:1] = [chat[0] | {"role": "user"}, {"role": "assistant", "content": "OK."}]
        return chat

    @cached_property
    def _control(self) -> re.Pattern[str]:
        added = self.tokenizer.added_tokens_decoder.values()
        control = [token.content for token in added if token.special and len(token.content) > 1]
        return re.compile("|".join(map(re.escape, control)) or "(?!)")


def whole_characters(text: str) -> str:
    """Drop the U+FFFD marks, up to three, left when generation stops in mid-character."""
    return re.sub("\N{REPLACEMENT CHARACTER}{1,3}\\Z", "", text)


def first_token(tokenizer: Any) -> Any:
    """What a document begins after, or None if the tokenizer has no such token."""
    return tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
