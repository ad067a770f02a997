"""Query in, query out; and rescoring of given hits. It knows nothing of a cluster or a model."""

from es_cfd_reranker.options import DEFAULT_MODE, DEFAULT_WEIGHT, MODES, RewriteError
from es_cfd_reranker.rewriting import Rewrite, rewrite
from es_cfd_reranker.schema import Schema
from es_cfd_reranker.words import Analysis, AnalysisKey, read_analysis

__all__ = [
    "DEFAULT_MODE",
    "DEFAULT_WEIGHT",
    "MODES",
    "Analysis",
    "AnalysisKey",
    "Rewrite",
    "RewriteError",
    "Schema",
    "read_analysis",
    "rewrite",
]
