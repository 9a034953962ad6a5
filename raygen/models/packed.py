"""Linear layers for inference, whose weights are prepacked, and optionally quantised, once."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from raygen.errors import Refused
from raygen.models.linear import HAS_ONEDNN, USUAL_ROWS, prepacked, product

_MIN_WEIGHTS = 1 << 14  # a smaller layer is too fast to gain from packing
_BLOCK_OUTPUTS = 4096  # fbgemm reads its weights again for every 6 rows, so they must stay cached
_MOST_ACTIVE = 0.1  # the share of nonzero inputs up to which a sparse product is the quicker
_ZERO_POINT = 128  # inputs are quantised to unsigned bytes
_WEIGHT_PEAK = 64  # without VNNI, two products are added in 16 bits, and more would saturate
_ONE_BY_ONE = [1, 1], [0, 0], [1, 1], 1  # a convolution's stride, padding, dilation and groups


def for_decoding(model: nn.Module, device: torch.device, precision: str) -> nn.Module:
    """Move `model` to `device` and convert it in place. It can no longer be trained."""
    if precision == "int8" and not (HAS_ONEDNN and device.type == "cpu"):
        raise Refused("--precision int8 is for x86 CPUs: on a GPU, use bf16")
    model.eval().requires_grad_(False).to(device)
    is_transformer = any(hasattr(each, "config_class") for each in model.modules())
    if precision == "bf16" and device.type != "cpu" and is_transformer:
        for weight in model.parameters():  # not buffers, such as rotary frequencies
            weight.data = weight.data.bfloat16()
    elif precision != "float32" or (HAS_ONEDNN and device.type == "cpu"):
        kind = {"float32": _exact, "int8": _Quantised, "bf16": _BFloat16}[precision]
        sparse = _after_relu(model) if is_transformer and precision != "bf16" else set()
        for parent in list(model.modules()):
            for name, layer in parent.named_children():
                if isinstance(layer, nn.Linear) and layer.weight.numel() >= _MIN_WEIGHTS:
                    setattr(parent, name, _Sparse(layer) if layer in sparse else kind(layer))
    return model


def _after_relu(model: nn.Module) -> set[nn.Module]:
    """The second layers of a transformer's feed-forward blocks, if their activation is ReLU."""
    families = (list(parent.children()) for parent in model.modules())
    return {
        layer
        for layers in families
        if any(isinstance(each, nn.ReLU) for each in layers)
        for layer in layers
        if isinstance(layer, nn.Linear) and layer.in_features > layer.out_features
        if layer.weight.dtype == torch.float32
    }


class _Layer(nn.Module):
    """`weight` stays as it was, for a model that also uses it as its embeddings."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.out_features = layer.out_features
        self.weight, self.bias = layer.weight, layer.bias

    def losses(self, rows: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.cross_entropy(self(rows), targets, reduction="none")


class _Packed(_Layer):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        self._packed = prepacked(layer.weight.contiguous())

    def forward(self, input: Tensor) -> Tensor:
        return product(input, self._packed, self.bias)


class _HalfSize(_Layer):
    """Float32 arithmetic on weights that are stored in float16, which halves the memory traffic."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        self._blocks = [
            torch.ops.quantized.linear_prepack_fp16(block.contiguous())
            for block in layer.weight.split(_BLOCK_OUTPUTS)
        ]

    def forward(self, input: Tensor) -> Tensor:
        output: Tensor
        if len(self._blocks) == 1:
            output = torch.ops.quantized.linear_dynamic_fp16(input, self._blocks[0])
        else:
            output = input.new_empty(*input.shape[:-1], self.out_features)
            for part, block in zip(output.split(_BLOCK_OUTPUTS, -1), self._blocks, strict=True):
                part.copy_(torch.ops.quantized.linear_dynamic_fp16(input, block))
        return output if self.bias is None else output.add_(self.bias)


def _exact(layer: nn.Linear) -> _Layer:
    """Most published weights were once 16-bit numbers, even if their file has them in float32."""
    has_fbgemm = torch.backends.quantized.engine in ("x86", "fbgemm")  # it needs AVX2
    is_float32 = layer.weight.dtype == torch.float32  # else its inputs are not float32 either
    is_half = has_fbgemm and is_float32 and all(map(_fits_float16, layer.weight.split(128)))
    return _HalfSize(layer) if is_half else _Packed(layer)


def _fits_float16(rows: Tensor) -> bool:
    """To within float32's own rounding, since float16 lacks the tiniest values of bfloat16."""
    errors = (rows - rows.half()).norm(dim=1)
    return bool((errors <= torch.finfo(torch.float32).eps * rows.norm(dim=1)).all())


class _Sparse(_Layer):
    """Reads only the weights of nonzero inputs: after a ReLU, about 4% in T5 (Li et al. 2023).

    It stays in float32 even in an int8 model, since that is quicker than a dense product in int8.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        self._dense: Callable[[Tensor], Tensor] = _exact(layer).forward
        self.weight.data = self.weight.T.contiguous().T  # each input's weights lie together

    def forward(self, input: Tensor) -> Tensor:
        values, width = input.reshape(-1), input.size(-1)
        is_active = values.numpy() != 0  # numpy finds them several times as fast as torch
        if np.count_nonzero(is_active) > _MOST_ACTIVE * len(values):
            return self._dense(input)
        active = torch.from_numpy(np.flatnonzero(is_active))
        starts = torch.searchsorted(active, torch.arange(0, len(values), width))
        output = nn.functional.embedding_bag(
            active % width, self.weight.T, starts, mode="sum", per_sample_weights=values[active]
        ).view(*input.shape[:-1], self.out_features)
        return output if self.bias is None else output.add_(self.bias)


class _BFloat16(_Layer):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        self._bfloat16 = layer.weight.bfloat16()

    def forward(self, input: Tensor) -> Tensor:
        output = nn.functional.linear(input.bfloat16(), self._bfloat16).float()
        return output if self.bias is None else output.add_(self.bias)


class _Quantised(_Layer):
    """Each row has a scale of its own, so that a text does not depend on what shares its batch.

    The product is a 1x1 convolution over a line of pixels, one for each row. Without VNNI, that
    is the only kind whose weights oneDNN keeps packed, and `torch._int_mm` is 25 times slower
    than float32.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        scales = _scales(layer.weight, _WEIGHT_PEAK)
        quantised = (layer.weight / scales).round_().to(torch.int8).contiguous()
        scales, usual = scales[:, 0], [1, layer.in_features, 1, USUAL_ROWS]
        packed = torch.ops.onednn.qconv_prepack(
            quantised[..., None, None], scales, 1.0, 0, *_ONE_BY_ONE, usual
        )
        # The bias takes away the inputs' zero point, which is quicker than telling oneDNN of it.
        offsets = -_ZERO_POINT * quantised.sum(dim=1) * scales
        self._weights = packed, scales, torch.zeros(len(scales), dtype=torch.long), offsets

    def forward(self, input: Tensor) -> Tensor:
        scales = _scales(input, _ZERO_POINT - 1)
        # torch converts floats to bytes three times as fast by way of 16 bits.
        quantised = (input / scales).add_(_ZERO_POINT + 0.5).short().byte()
        pixels = quantised.reshape(1, 1, -1, input.size(-1)).permute(0, 3, 1, 2)
        sums: Tensor = torch.ops.onednn.qconv2d_pointwise.default(
            pixels, 1.0, 0, *self._weights, *_ONE_BY_ONE, 1.0, 0, torch.float32, "none", [], ""
        )
        output = sums.permute(0, 2, 3, 1).reshape(*input.shape[:-1], self.out_features)
        if self.bias is None:
            return output.mul_(scales)
        return torch.addcmul(self.bias, output, scales, out=output)


def _scales(rows: Tensor, peak: int) -> Tensor:
    return rows.abs().amax(dim=-1, keepdim=True).clamp_(min=1e-12).div_(peak)
