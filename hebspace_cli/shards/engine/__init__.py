"""Planning a run, its workers and its resume records."""
