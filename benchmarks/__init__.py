"""Ratios measured side by side, each printed as a table for the docs."""
