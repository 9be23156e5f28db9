"""Scores a take without true footage: did each actor follow its track, and enter and leave on time? No torch."""

from .scorer import BackgroundScorer, Scorer, score_folder

__all__ = ["BackgroundScorer", "Scorer", "score_folder"]
