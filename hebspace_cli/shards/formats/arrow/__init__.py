"""Arrow IPC shards, and what Parquet shares with them."""
