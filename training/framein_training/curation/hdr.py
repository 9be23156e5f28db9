"""Phones film in high dynamic range, which looks washed out if it is taken for ordinary video."""

from functools import cache

import cv2
import numpy as np

from framein_engine.arrays import Floats, Picture

PQ, HLG = HDR_CURVES = 16, 18  # as ITU-T H.273 numbers them
BT2020_TO_SRGB = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
KNEE = 0.6  # of paper white; brighter light is squeezed into what is left
STEPS = 4096  # of the output's table, for each paper white
BRIGHTEST = 16  # paper whites


def to_srgb(picture: Picture, curve: int) -> Picture:
    """From 16-bit BT.2020."""
    light = cv2.transform(_to_light(curve)[picture], BT2020_TO_SRGB * STEPS)
    return np.asarray(_to_display()[light.clip(0, STEPS * BRIGHTEST - 1).astype(np.uint16)])


@cache
def _to_light(curve: int) -> Floats:
    """By ITU-R BT.2100, with paper white at 1 as BT.2408 places it: at 203 nits."""
    signal = np.linspace(0, 1, 2**16)
    if curve == PQ:
        root = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)
    else:
        scene = np.where(signal < 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        nits = 1000 * scene**1.2
    return np.asarray(nits / 203, np.float32)


@cache
def _to_display() -> Picture:
    light = np.arange(STEPS * BRIGHTEST) / STEPS
    light = np.where(light < KNEE, light, KNEE + (1 - KNEE) * np.tanh((light - KNEE) / (1 - KNEE)))
    signal = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray(np.rint(255 * signal), np.uint8)
