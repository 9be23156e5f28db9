"""Condition: a clip becomes the pictures that a model is shown. Training must call this same code."""
