"""A trained network as one set of int8 weights and ONNX graphs that refer to them."""

import copy
import logging
import warnings
from collections.abc import Container

import onnx
import safetensors.torch
import torch

from es_cfd_ingest.errors import IngestError
from es_cfd_ingest.folder import EARLY_GRAPH, GRAPH, WEIGHTS
from es_cfd_ingest.network import Network
from es_cfd_ingest.quantized import quantize
from es_cfd_ingest.training.fit import WINDOW

_OUTPUTS = ["sentence", "scope", "early_sentence", "early_scope", "states"]


def export(network: Network) -> dict[str, bytes]:
    network = copy.deepcopy(network).eval()
    quantize(network.encoder)
    weights = {name: value.contiguous() for name, value in network.state_dict().items()}
    whole = _trace(network)
    graphs = {GRAPH: whole}
    if network.early_exit:
        cutter = onnx.utils.Extractor(whole)
        graphs = {
            EARLY_GRAPH: cutter.extract_model(["ids"], _OUTPUTS[2:]),
            GRAPH: cutter.extract_model(["ids", "states"], _OUTPUTS[:2]),
        }
    parts = {name: _without_weights(graph, weights) for name, graph in graphs.items()}
    return {**parts, WEIGHTS: safetensors.torch.save(weights)}


def _without_weights(graph: onnx.ModelProto, weights: Container[str]) -> bytes:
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
    return bytes(graph.SerializeToString())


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
                output_names=_OUTPUTS if network.early_exit else _OUTPUTS[:2],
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
