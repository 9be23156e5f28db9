"""Picture files, as people save them, become upright 8-bit sRGB."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from ..arrays import Picture
from ..errors import BadInput, TooLarge
from .shot import Identity

FORMATS = ("PNG", "JPEG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "TGA")
LOSSY = ("JPEG", "WEBP", "AVIF")
MOST_PIXELS = 128_000_000
LONGEST_SIDE = 16_384
MOST_FILE_BYTES = 2**30


@contextmanager
def _opened(path: Path, label: str) -> Iterator[Image.Image]:
    too_large = f"{label} is over the limit of {LONGEST_SIDE:,} px a side or {MOST_PIXELS:,} pixels. Scale it down."
    try:
        if not path.is_file():
            raise BadInput(f"{label} is not there. Paths are relative to the shot file.")
        if path.stat().st_size > MOST_FILE_BYTES:
            raise TooLarge(f"{label} is over the limit of {MOST_FILE_BYTES >> 20} MiB. Save it as PNG or JPEG.")
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path, formats=FORMATS)
        with image:
            if max(image.size) > LONGEST_SIDE or image.width * image.height > MOST_PIXELS:
                raise TooLarge(too_large)
            yield image
    except Image.DecompressionBombError:
        raise TooLarge(too_large) from None
    except UnidentifiedImageError:
        raise BadInput(f"{label} is not in a format that framein reads. Save it as PNG, JPEG, TIFF or WebP.") from None
    except PermissionError:
        raise BadInput(f"{label} may not be read by this user.") from None
    except (OSError, SyntaxError, ValueError, ImageCms.PyCMSError) as error:
        reason = getattr(error, "strerror", None) or error
        raise BadInput(f"{label} is damaged ({reason}). Save it again as PNG.") from None


def count_pixels(path: Path, label: str) -> int:
    """Reads the header alone."""
    with _opened(path, label) as image:
        return image.width * image.height


def read_colour(path: Path, label: str) -> Picture:
    """Transparent parts show black."""
    colour, alpha = _read_layers(path, label)
    return colour if alpha is None else ((colour.astype(np.uint16) * alpha[..., None] + 127) // 255).astype(np.uint8)


def read_identity(path: Path, label: str) -> Identity:
    colour, alpha = _read_layers(path, label)
    if alpha is None:
        return Identity(colour, None)
    if not alpha.any():
        raise BadInput(f"{label} is wholly transparent. Its alpha must cover the subject.")
    return Identity(colour * (alpha > 0)[..., None], alpha)


def read_mask(path: Path, label: str) -> Picture:
    """The brightest value stands for white, so that masks of 0 and 1 work."""
    with _opened(path, label) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode == "L" and not image.has_transparency_data:
            levels = np.asarray(image)
        elif image.mode.startswith(("I", "F")):
            levels = np.nan_to_num(np.asarray(image)).clip(0)
        else:
            layers = np.asarray(image.convert("RGBA"))
            levels = layers[..., 3] if layers[..., 3].min() < 128 else layers[..., :3].max(axis=2)
        if image.format in LOSSY:
            # Compression leaves ripples around the outline, which would count as part of the actor.
            levels = np.interp(levels, levels.max() * np.array([0.25, 0.75]) + (0, 1e-6), (0, 255)).astype(np.uint8)
    if not (brightest := levels.max()):
        raise BadInput(f"{label} is empty. Paint it white where the actor is.")
    return levels if levels.dtype == np.uint8 and brightest == 255 else np.rint(levels * (255 / brightest)).astype("u1")


def _read_layers(path: Path, label: str) -> tuple[Picture, Picture | None]:
    """Colour, and alpha if any pixel is not opaque."""
    with _opened(path, label) as image:
        ImageOps.exif_transpose(image, in_place=True)
        profile = image.info.get("icc_profile")
        if image.mode in ("F", "I"):
            raise BadInput(f"{label} holds 32-bit values. Save it with 8 or 16 bits a channel.")
        if image.mode.startswith("I;16"):
            # Pillow would clip these levels, not scale them.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        alpha = np.asarray(image.convert("RGBA").getchannel("A")) if image.has_transparency_data else None
        return np.asarray(_in_srgb(image, profile)), alpha if alpha is not None and alpha.min() < 255 else None


def _in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode == "P":
        image = image.convert("RGBA")
    if profile:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        mode = {"GRAY": "L", "CMYK": "CMYK"}.get(source.profile.xcolor_space.strip(), "RGB")
        # Editors leave the old profile behind when they change a picture's mode.
        if mode == "RGB" or image.mode.startswith(mode):
            converted = ImageCms.profileToProfile(
                image.convert(mode), source, ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
            image = converted or image
    return image.convert("RGB")
