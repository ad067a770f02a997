"""A trained network as one set of int8 weights and an ONNX graph that refers to them."""

import copy
import logging
import warnings

import onnx
import safetensors.torch
import torch

from es_cfd_ingest.errors import IngestError
from es_cfd_ingest.folder import GRAPH, WEIGHTS
from es_cfd_ingest.network import Network
from es_cfd_ingest.quantized import quantize
from es_cfd_ingest.training.fit import WINDOW


def export(network: Network) -> dict[str, bytes]:
    network = copy.deepcopy(network).eval()
    quantize(network.encoder)
    weights = {name: value.contiguous() for name, value in network.state_dict().items()}
    graph = _trace(network)
    for tensor in graph.graph.initializer:
        if tensor.name in weights:
            onnx.external_data_helper.set_external_data(tensor, WEIGHTS)
            tensor.ClearField("raw_data")
    # The exporter notes each node's source file, which says where the model was trained.
    described = graph.graph
    for part in (
        described,
        *described.node,
        *described.initializer,
        *described.value_info,
        *described.input,
        *described.output,
    ):
        part.ClearField("metadata_props")
    return {GRAPH: graph.SerializeToString(), WEIGHTS: safetensors.torch.save(weights)}


def _trace(network: Network) -> onnx.ModelProto:
    for noisy in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(noisy).setLevel(logging.ERROR)
    sizes = {0: torch.export.Dim("sentences"), 1: torch.export.Dim("tokens", max=WINDOW)}
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                network,
                (torch.full((3, 7), 5),),
                input_names=["ids"],
                output_names=["sentence", "scope"],
                dynamic_shapes=(sizes,),
                opset_version=23,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise IngestError(
            f"torch can't export this encoder to ONNX: {str(error.__cause__).splitlines()[0]}. "
            "Choose another --base."
        ) from error
    assert program is not None
    return program.model_proto
