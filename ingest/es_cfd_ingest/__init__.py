"""Text in, tags out. Knows nothing of files or clusters."""

from es_cfd_ingest.errors import IngestError

__all__ = ["IngestError"]
