"""Tagging an index in place while it is in use."""

from es_cfd_plugin.backfilling.run import BackfillReport, backfill

__all__ = ["BackfillReport", "backfill"]
