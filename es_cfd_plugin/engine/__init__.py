"""A real OpenSearch on this machine, for people who have no cluster."""

from es_cfd_plugin.engine.local import LocalEngine

__all__ = ["LocalEngine"]
