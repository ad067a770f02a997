"""The network on the CPU, in int8."""

from collections.abc import Mapping
from typing import Any

import onnxruntime
import safetensors.numpy
from numpy.typing import NDArray

from es_cfd_ingest.folder import EARLY_GRAPH, GRAPH, WEIGHTS, Model, damaged
from es_cfd_ingest.runtimes import Ids, Logits
from es_cfd_ingest.runtimes.early_exit import settle

Arrays = Mapping[str, NDArray[Any]]


class OnnxRuntime:
    # With no padding, a sentence goes through the same arithmetic in any batch.
    pad_to = 1
    # Larger batches leave the processor's cache and are no faster.
    batch_tokens = 256

    def __init__(self, model: Model, shortcuts: bool = True) -> None:
        self._shortcuts = shortcuts
        try:
            weights = safetensors.numpy.load(model.parts[WEIGHTS])
            self._early = _Graph(model.parts[EARLY_GRAPH], weights) if model.early_exit else None
            self._full = _Graph(model.parts[GRAPH], weights)
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise damaged(model.id, f"its network does not load ({error})") from error

    def run(self, ids: Ids, lengths: Ids) -> tuple[Logits, Logits]:
        inputs = {"ids": ids}
        if self._early:
            sentences, scopes, inputs["states"] = self._early.run(inputs)

        def full_answer(rows: Any) -> Any:
            return self._full.run({name: values[rows] for name, values in inputs.items()})

        if self._early and self._shortcuts:
            return settle(sentences, scopes, lengths, full_answer)
        sentences, scopes = self._full.run(inputs)
        return sentences, scopes


class _Graph:
    def __init__(self, graph: bytes, weights: Arrays) -> None:
        options = onnxruntime.SessionOptions()
        # Callers run whole chunks side by side, which beats sharing out each small product.
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        options.log_severity_level = 4
        # Handed over from memory, so that the graph can't make us read another file. In the
        # graph a name follows its length, which tells it from the end of a longer name.
        used = [name for name in weights if bytes([len(name)]) + name.encode() in graph]
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(weights[name]) for name in used]
        options.add_external_initializers(used, values)
        self._session = onnxruntime.InferenceSession(
            graph,
            options,
            providers=["CPUExecutionProvider"],
            # The fused kernel is several times slower than the two that it replaces.
            disabled_optimizers=["SkipLayerNormFusion"],
        )

    def run(self, inputs: Arrays) -> list[Any]:
        try:
            return list(self._session.run(None, inputs))
        except Exception as error:
            if "allocate memory" in str(error) or "bad_alloc" in str(error):
                raise MemoryError from error
            raise
