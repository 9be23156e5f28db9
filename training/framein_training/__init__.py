"""Training, kept apart from the engine."""
