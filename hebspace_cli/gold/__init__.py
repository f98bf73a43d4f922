"""Corrupting clean text, and scoring against it."""
