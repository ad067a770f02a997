"""Loading files or records into an index, tagged."""

from es_cfd_plugin.indexing.load import IndexReport, index

__all__ = ["IndexReport", "index"]
