"""Training recipes and accelerate configs."""
