"""Reading texts out of each format, and splicing edits back in."""
