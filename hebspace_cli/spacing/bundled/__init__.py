"""The bundled kind of model: screen, evidence, first pass and char-BERT."""
