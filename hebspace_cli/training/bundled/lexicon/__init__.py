"""From counts of words to the lexicon's tables."""
