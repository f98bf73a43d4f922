"""Finding missing spaces in text."""
