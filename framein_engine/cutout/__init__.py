"""Cuts actors out of their pictures, and fills in what they leave behind."""

from ..models.weights import Weights

SEGMENTER = Weights(repo="facebook/sam2.1-hiera-small", size=184_000_000, terms="Apache-2.0.", needs_consent=False)
