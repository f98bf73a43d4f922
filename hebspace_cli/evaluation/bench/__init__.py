"""Running hebspace and its baselines side by side."""
