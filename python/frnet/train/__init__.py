"""Training, in PyTorch. `demo` trains the built-in demo models."""
