"""The decoders that `speed.py` times. Each takes a thread count, rows and a batch size."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from nominal import Meter

from raygen.errors import BadRow
from raygen.models.linear import linear
from raygen.storage.tables import ReadOptions, read_table
from raygen.tasks.systems import open_system


class Done(NamedTuple):
    texts: dict[int, str]  # by row
    steps: int = 0  # decoding steps, summed over beams
    multiply_adds: int = 0


@dataclass(frozen=True)
class Work:
    model: str
    decode: dict[str, Any]
    device: str
    rows: list[dict[str, Any]]

    @classmethod
    def read(
        cls, model: str, path: str, decode: Any, device: str, count: int | None, words: int | None
    ) -> Self:
        writer = open_system(model, decode=decode).load()
        table = read_table(path, ReadOptions(expected=tuple(writer.expected_columns)))
        columns = writer.map_columns(table).columns
        rows = [{key: row[name] for key, name in columns.items()} for row in table.to_pylist()]
        if words:
            rows = [{key: " ".join(row[key].split()[:words]) for key in row} for row in rows]
        return cls(
            model, decode, device, [rows[at % len(rows)] for at in range(count or len(rows))]
        )


class Raygen:
    """Everything that a worker does to a row: parse, decode, check and render."""

    def __init__(
        self, work: Work, method: str | None, precision: str = "float32", system: str | None = None
    ) -> None:
        decode = work.decode | {"precision": precision}
        spec = open_system(work.model, system=system, method=method, decode=decode)
        self._writer = spec.load(work.device)
        self._rows, self._meter = work.rows, Meter(self._writer)
        self._sides = 2 if method == "distractor" else 1

    def __call__(self, threads: int, rows: Sequence[int], batch_size: int) -> Done:
        writer, meter = self._writer, self._meter
        meter.steps = meter.multiply_adds = 0
        requests = [writer.parse(self._rows[row]) for row in rows]
        drafts, texts = writer.decode([each.key for each in requests]), dict.fromkeys(rows, "")
        for row, request, draft in zip(rows, requests, drafts, strict=True):
            with suppress(BadRow):  # as when the model writes nothing
                texts[row] = writer.render(request, draft).generated_text or ""
        return Done(texts, meter.steps // self._sides, meter.multiply_adds)


class _Peer:
    """Another library's decoder, given raygen's prompts, longest first, and its settings."""

    precisions: Sequence[str] = ("float32",)

    @classmethod
    def prepared(cls, work: Work, precision: str, scratch: Path) -> Callable[[], Self]:
        return partial(cls, work)

    def __init__(self, work: Work) -> None:
        self._spec: Any = open_system(work.model, decode=work.decode)
        writer, self._device = self._spec.load(), work.device
        speaker = writer.models["speaker"]
        self._decode, self._tokenizer = writer.settings, speaker.prompter.tokenizer
        self._prompts = [speaker.prompt(writer.parse(row).key[0].input)[0] for row in work.rows]

    def __call__(self, threads: int, rows: Sequence[int], batch_size: int) -> Done:
        order, texts = sorted(rows, key=lambda row: -len(self._prompts[row])), {}
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            said = self.say([list(self._prompts[row]) for row in batch], threads)
            decoded = self._tokenizer.batch_decode(said, skip_special_tokens=True)
            texts.update(zip(batch, map(str.strip, decoded), strict=True))
        return Done(texts)

    def say(self, prompts: list[list[int]], threads: int) -> Any:
        raise NotImplementedError


class Generate(_Peer):
    def __init__(self, work: Work) -> None:
        from raygen.models.pretrained.network import family_of

        super().__init__(work)
        checkpoint = self._spec.checkpoints["speaker"]
        auto, folder = family_of(checkpoint.config).auto, checkpoint.folder(weights=True)
        model = auto.from_pretrained(folder, dtype=torch.float32, use_kernels=False)
        self._model = model.to(work.device)
        self._alone = not checkpoint.config.is_encoder_decoder
        self._tokenizer.padding_side = "left" if self._alone else "right"
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token

    def say(self, prompts: list[list[int]], threads: int) -> Any:
        fed = self._tokenizer.pad({"input_ids": prompts}, return_tensors="pt").to(self._device)
        found = self._model.generate(
            **fed, num_beams=self._decode.beam_size, max_new_tokens=self._decode.max_new_tokens
        )
        return found[:, fed["input_ids"].size(1) * self._alone :].tolist()


class CTranslate2(_Peer):
    """Its search is not quite transformers', and has no setting to make it so.

    It bans tokens before the softmax and not after it, so a beam pays nothing for the repeat or
    the early end that it was denied. It also stops an input as soon as a beamful of texts has
    ended. The work is alike as long as the texts are about as long.
    """

    precisions = ("float32", "int8")

    @classmethod
    def prepared(cls, work: Work, precision: str, scratch: Path) -> Callable[[], Self]:
        from ctranslate2.converters import TransformersConverter

        spec: Any = open_system(work.model, decode=work.decode)
        checkpoint = spec.checkpoints["speaker"]
        if not (folder := scratch / checkpoint.revision).exists():
            TransformersConverter(str(checkpoint.folder(weights=True))).convert(str(folder))
        return partial(cls, work, precision, str(folder))

    def __init__(self, work: Work, precision: str, folder: str) -> None:
        import ctranslate2

        super().__init__(work)
        self._given = self._spec.checkpoints["speaker"].generation_settings()
        load = partial(ctranslate2.Translator, folder, work.device, compute_type=precision)
        self._translator = cache(lambda threads: load(intra_threads=threads))

    def say(self, prompts: list[list[int]], threads: int) -> Any:
        tokenizer, decode, given = self._tokenizer, self._decode, self._given
        first = [given["forced_bos_token_id"]] if "forced_bos_token_id" in given else []
        found = self._translator(threads).translate_batch(
            list(map(tokenizer.convert_ids_to_tokens, prompts)),
            [tokenizer.convert_ids_to_tokens(first)] * len(prompts) if first else None,
            beam_size=decode.beam_size,
            length_penalty=decode.length_penalty,
            no_repeat_ngram_size=decode.no_repeat,
            max_decoding_length=decode.max_new_tokens,
            min_decoding_length=max(given.get("min_length", 0) - 1, 0),
            max_input_length=0,
        )
        return [tokenizer.convert_tokens_to_ids(each.hypotheses[0]) for each in found]


class Products:
    """Square float32 matrix products, computed as raygen does: through oneDNN on an x86 CPU."""

    def __init__(self, device: str) -> None:
        self._square = torch.randn(2 * [2048 if device == "cpu" else 8192], device=device)

    @torch.inference_mode()
    def __call__(self, threads: int, rows: Sequence[int], batch_size: int) -> Done:
        for _ in rows:
            linear(self._square, self._square)[0, 0].item()
        return Done({}, 0, len(rows) * len(self._square) ** 3)


PEERS: dict[str, type[_Peer]] = {"generate": Generate, "ctranslate2": CTranslate2}
