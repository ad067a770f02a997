"""Int8 weights: the layers that export them to ONNX, and the way back to floats."""

import torch
from torch import Tensor, nn

# Seven bits, since processors without VNNI overflow when they sum pairs of 8-bit products.
_LINEAR_RANGE = 63
_BYTE_RANGE = 127


def _quantize_rows(weight: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    scale = weight.detach().abs().amax(1).clamp(min=1e-8) / limit
    return (weight.detach() / scale[:, None]).round().to(torch.int8), scale


class Int8Linear(nn.Module):
    """Only for export. Each token gets its own scale, so its batch can't change its result."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        rows, scale = _quantize_rows(linear.weight, _LINEAR_RANGE)
        self.columns = nn.Buffer(rows.T.contiguous())
        self.scale = nn.Buffer(scale)
        self.bias = linear.bias

    def forward(self, states: Tensor) -> Tensor:
        step = states.abs().amax(-1, keepdim=True).clamp(min=1e-6) / _BYTE_RANGE
        one, middle = torch.tensor(1.0), torch.tensor(128, dtype=torch.uint8)
        rows, steps = states.flatten(0, -2), step.flatten()
        as_bytes = torch.onnx.ops.symbolic(
            "QuantizeLinear",
            (rows, steps, middle.expand(steps.shape)),
            {"axis": 0},
            dtype=torch.uint8,
            shape=rows.shape,
        ).view(states.shape)
        product = step * torch.onnx.ops.symbolic(
            "com.microsoft::MatMulIntegerToFloat",
            (as_bytes, self.columns, one, self.scale, middle),
            dtype=torch.float32,
            shape=(*states.shape[:-1], len(self.scale)),
            version=1,
        )
        return product if self.bias is None else product + self.bias


class Int8Embedding(nn.Module):
    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        rows, scale = _quantize_rows(embedding.weight, _BYTE_RANGE)
        self.rows = nn.Buffer(rows)
        self.scale = nn.Buffer(scale[:, None])

    def forward(self, ids: Tensor) -> Tensor:
        return torch.embedding(self.rows, ids).float() * torch.embedding(self.scale, ids)


def quantize(encoder: nn.Module) -> None:
    words = encoder.get_input_embeddings()  # type: ignore[operator]
    for name, module in list(encoder.named_modules()):
        if isinstance(module, nn.Linear):
            encoder.set_submodule(name, Int8Linear(module))
        elif module is words and isinstance(module, nn.Embedding):
            encoder.set_submodule(name, Int8Embedding(module))


def dequantize(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The float network's state, from the quantized one's."""
    floats = dict(weights)
    for name, value in weights.items():
        if value.dtype == torch.int8:
            layer, _, layout = name.rpartition(".")
            rows = floats.pop(name).T if layout == "columns" else floats.pop(name)
            floats[f"{layer}.weight"] = rows * floats.pop(f"{layer}.scale").view(-1, 1)
    return floats
