"""The training of the built-in models, which docs/background/demo-model.md describes."""
