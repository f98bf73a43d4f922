"""What is known of words: counts, relatives, and the readings of a run of letters."""
