"""The code that travels inside a checkpoint. It imports only siblings, torch, transformers and what they require."""
