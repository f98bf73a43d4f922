"""Building a model of the bundled kind: a lexicon, a first pass and a char-BERT."""
