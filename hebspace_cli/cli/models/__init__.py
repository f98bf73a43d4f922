"""The commands that train, export and evaluate models."""
