"""How fast tagging is, beside the transformers pipeline and the fastest peers."""
