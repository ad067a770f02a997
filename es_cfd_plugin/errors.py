"""The error that users are meant to read."""


class CfdError(Exception):
    """A fault that the user can put right. Its message names the cause and what to do."""
