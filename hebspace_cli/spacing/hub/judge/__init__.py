"""A masked language model that decides another model's close calls."""
