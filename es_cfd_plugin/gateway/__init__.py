"""A proxy that tags documents on their way to a cluster and rewrites the searches."""
