"""Finish: a model's frames become a take, at the shot's size and rate, through its camera, on disk."""
