"""What people read of a run: diff, edit log, stats and report."""
