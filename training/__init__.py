"""The data and the recipes behind the bundled model."""
