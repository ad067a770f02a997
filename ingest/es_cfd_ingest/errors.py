class IngestError(Exception):
    """A fault that the user can mend; the message says where and how."""
