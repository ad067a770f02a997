"""The network on the CPU, in int8."""

import onnxruntime
import safetensors.numpy

from es_cfd_ingest.folder import GRAPH, WEIGHTS, Model, damaged
from es_cfd_ingest.runtimes import Ids, Logits


class OnnxRuntime:
    # With no padding, a sentence goes through the same arithmetic in any batch.
    pad_to = 1
    # Larger batches leave the processor's cache and are no faster.
    batch_tokens = 256

    def __init__(self, model: Model) -> None:
        options = onnxruntime.SessionOptions()
        # Callers run whole chunks side by side, which beats sharing out each small product.
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False
        options.log_severity_level = 4
        try:
            weights = safetensors.numpy.load(model.parts[WEIGHTS])
            # Handed over from memory, so that the graph can't make us read another file.
            used = [name for name in weights if name.encode() in model.parts[GRAPH]]
            values = [onnxruntime.OrtValue.ortvalue_from_numpy(weights[name]) for name in used]
            options.add_external_initializers(used, values)
            self._session = onnxruntime.InferenceSession(
                model.parts[GRAPH],
                options,
                providers=["CPUExecutionProvider"],
                # The fused kernel is several times slower than the two that it replaces.
                disabled_optimizers=["SkipLayerNormFusion"],
            )
        except Exception as error:  # ONNX Runtime's errors share no narrower base.
            raise damaged(model.id, f"its network does not load ({error})") from error

    def run(self, ids: Ids, lengths: Ids) -> tuple[Logits, Logits]:
        try:
            sentences, scopes = self._session.run(None, {"ids": ids})
        except Exception as error:
            if "allocate memory" in str(error) or "bad_alloc" in str(error):
                raise MemoryError from error
            raise
        return sentences, scopes
