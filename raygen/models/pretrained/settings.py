"""The settings in a pretrained model's generation config, and which of them raygen supports."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from transformers import GenerationConfig

from raygen.errors import Refused

_DEFAULT_NEW_TOKENS = 128
_MAX_NEW_TOKENS = 1024
_DEFAULT_TOP_K = 50  # as in transformers
_TEMPERATURE_IF_GREEDY = 0.7  # for --candidates, with a model that does not sample by itself
_SUPPORTED = {
    *("num_beams", "length_penalty", "early_stopping", "no_repeat_ngram_size"),
    *("max_length", "max_new_tokens", "min_length", "min_new_tokens"),
    *("forced_bos_token_id", "forced_eos_token_id", "suppress_tokens", "begin_suppress_tokens"),
    *("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id"),
    *("do_sample", "temperature", "top_k", "top_p", "min_p", "repetition_penalty"),
}
_ONLY_FOR_SAMPLING = {"top_h", "typical_p", "epsilon_cutoff", "eta_cutoff"}
_NO_EFFECT = {
    *("use_cache", "cache_implementation", "cache_config", "compile_config", "disable_compile"),
    *("output_attentions", "output_hidden_states", "output_scores", "output_logits"),
    *("return_dict_in_generate", "transformers_version", "_from_model_config"),
}


@dataclass(frozen=True)
class GenerationSettings:
    given: Mapping[str, Any]
    encoder_decoder: bool

    def without(self, ignored: Collection[str]) -> Self:
        return replace(self, given={k: v for k, v in self.given.items() if k not in ignored})

    def refuse_unsupported(self, ignored: Collection[str]) -> None:
        defaults = GenerationConfig._get_default_generation_params()
        accepted = {*_SUPPORTED, *_NO_EFFECT, *ignored}
        if not self.without(ignored).given.get("do_sample"):
            accepted |= _ONLY_FOR_SAMPLING
        unsupported = {
            key: value
            for key, value in self.given.items()
            if key not in accepted and value != defaults.get(key)
        }
        if self.given.get("early_stopping") == "never" and "early_stopping" not in ignored:
            unsupported["early_stopping"] = "never"
        if unsupported:
            asked = ", ".join(f"{key}={str(value)[:40]}" for key, value in unsupported.items())
            raise Refused(
                f"the model asks for {asked}, which raygen does not support: to go without, add "
                + " ".join(f"--ignore-setting {key}" for key in unsupported)
            )

    def decode(self) -> dict[str, Any]:
        """The settings that become defaults of `decode`, where a user may change them."""
        given = self.given
        # In a decoder-only model, `max_length` counts the prompt, and is often its whole context.
        whole = given.get("max_length") if self.encoder_decoder else None
        new_tokens = given.get("max_new_tokens") or (whole - 1 if whole else _DEFAULT_NEW_TOKENS)
        return {
            "beam_size": given.get("num_beams", 1),
            "length_penalty": given.get("length_penalty", 1.0),
            "no_repeat": given.get("no_repeat_ngram_size", 0),
            "max_new_tokens": min(new_tokens, _MAX_NEW_TOKENS),
        }

    def sampling(self) -> dict[str, float]:
        """More defaults of `decode`, for when texts are sampled."""
        usual = 1.0 if self.given.get("do_sample") else _TEMPERATURE_IF_GREEDY
        return {
            "temperature": self.given.get("temperature", usual),
            "top_p": self.given.get("top_p", 1.0),
        }

    @property
    def top_k(self) -> int:
        return int(self.given.get("top_k", _DEFAULT_TOP_K))

    def tokens(self, key: str) -> list[int]:
        value = self.given.get(key, [])
        return [value] if isinstance(value, int) else list(value)

    @property
    def opening(self) -> int:
        """The first token that an encoder-decoder is fed."""
        return [*self.tokens("decoder_start_token_id"), *self.tokens("bos_token_id"), 0][0]

    def least(self, fed: int) -> int:
        """The minimum number of new tokens, for a decoder that starts with `fed` tokens."""
        least: int = self.given.get("min_new_tokens", self.given.get("min_length", 0) - fed)
        return least
