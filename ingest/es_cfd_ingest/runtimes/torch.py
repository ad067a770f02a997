"""The network on a GPU, in half precision, from the same weights as on the CPU."""

import safetensors.torch
import torch
import transformers

from es_cfd_ingest.errors import IngestError
from es_cfd_ingest.folder import WEIGHTS, Model, damaged
from es_cfd_ingest.network import Network
from es_cfd_ingest.quantized import dequantize
from es_cfd_ingest.runtimes import Ids, Logits
from es_cfd_ingest.runtimes.early_exit import settle

# Settings with which transformers would fetch and run code.
_UNSAFE_SETTINGS = ("auto_map", "implementation", "quantization", "kernel")


def checked_device(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise IngestError(
            f"Can't use device {name!r}: {str(error).splitlines()[0][:120]}. "
            "Pass --device cpu, cuda or cuda:N."
        ) from error


def load_network(model: Model) -> Network:
    settings = {
        key: value
        for key, value in model.encoder.items()
        if not any(unsafe in key for unsafe in _UNSAFE_SETTINGS)
    }
    try:
        config = transformers.AutoConfig.for_model(**settings)
        encoder = transformers.AutoModel.from_config(config, trust_remote_code=False)
        network = Network(encoder, config.hidden_size, model.early_exit)
        weights = dequantize(safetensors.torch.load(model.parts[WEIGHTS]))
        network.load_state_dict(weights, strict=False)
    except (ValueError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise damaged(model.id, f"its network does not load ({error})") from error
    return network.eval()


class TorchRuntime:
    # A few large launches beat many small ones, and padding costs a GPU next to nothing.
    pad_to = 32
    batch_tokens = 32_768

    def __init__(self, model: Model, device: str, shortcuts: bool = True) -> None:
        self._shortcuts = shortcuts
        self._device = checked_device(device)
        # float16 has three more bits than bfloat16, which keeps a GPU closer to the CPU.
        dtype = torch.float32 if self._device.type == "cpu" else torch.float16
        self._network = load_network(model).to(self._device, dtype)

    @torch.inference_mode()
    def run(self, ids: Ids, lengths: Ids) -> tuple[Logits, Logits]:
        mask = torch.arange(ids.shape[1]) < torch.from_numpy(lengths)[:, None]
        try:
            answers = self._network(
                torch.from_numpy(ids).to(self._device), mask.to(self._device).long()
            )
            sentences, scopes, *early = (logits.cpu().numpy() for logits in answers[:4])
        except torch.OutOfMemoryError as error:
            raise MemoryError from error
        if not (early and self._shortcuts):
            return sentences, scopes
        # A GPU gains nothing by stopping early, but must give the answer that a CPU gives.
        return settle(early[0], early[1], lengths, lambda rows: (sentences[rows], scopes[rows]))
