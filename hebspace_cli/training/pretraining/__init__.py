"""Training a masked language model from scratch."""
