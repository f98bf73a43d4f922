"""JSONL: finding the wanted strings in raw lines."""
