"""The space paper's language-model baselines. `fix` never imports this package."""
