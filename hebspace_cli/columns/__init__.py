"""Many texts where they already lie: in a buffer, an Arrow array, a series or a list."""
