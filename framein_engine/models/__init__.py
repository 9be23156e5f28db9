"""Generate: the models, their weights, and which one suits a shot."""
