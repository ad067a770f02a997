"""Training a model folder. Only `examples` and `corpus` import without the `train` extra."""
