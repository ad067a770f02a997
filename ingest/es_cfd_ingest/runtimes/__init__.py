"""Where the network runs: ONNX Runtime on the CPU, torch on a GPU."""

import ctypes
import sys
from importlib.util import find_spec
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from es_cfd_ingest.errors import IngestError
from es_cfd_ingest.folder import Model

Ids = NDArray[np.int64]
Logits = NDArray[np.float32]


class Runtime(Protocol):
    pad_to: int
    """Lengths are rounded up to a multiple of this, and a batch holds one such length."""
    batch_tokens: int

    def run(self, ids: Ids, lengths: Ids) -> tuple[Logits, Logits]:
        """Sentence and scope logits. Raises MemoryError when the batch does not fit."""


def choose_device(device: str | None) -> str:
    if device not in (None, "auto"):
        return str(device)
    # Importing torch takes seconds, so first ask whether there is a driver at all.
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return "cpu"
    if not _has_torch():
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def open_runtime(model: Model, device: str, shortcuts: bool = True) -> Runtime:
    if device == "cpu":
        from es_cfd_ingest.runtimes.onnx import OnnxRuntime

        return OnnxRuntime(model, shortcuts)
    if not _has_torch():
        raise IngestError(
            f"Device {device!r} needs torch and transformers. Install es-cfd-plugin with its "
            "`gpu` extra, or pass --device cpu."
        )
    from es_cfd_ingest.runtimes.torch import TorchRuntime

    return TorchRuntime(model, device, shortcuts)


def _has_torch() -> bool:
    return bool(find_spec("torch") and find_spec("transformers"))
