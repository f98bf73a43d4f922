"""Labelled examples, made by roughening clean text."""
