"""Reading users' files as a stream of records."""

from es_cfd_plugin.files.reader import Sources, read_records, read_rows
from es_cfd_plugin.files.rejects import RejectsFile
from es_cfd_plugin.files.rows import Reject, Row

__all__ = ["Reject", "RejectsFile", "Row", "Sources", "read_records", "read_rows"]
