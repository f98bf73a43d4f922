"""Storage, compression and drafts."""
