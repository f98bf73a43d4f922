"""Batches of text, their symbols, words and sentences."""
