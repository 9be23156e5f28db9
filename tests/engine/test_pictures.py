"""Pictures as people save them read the same as clean ones."""

import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms

from framein_engine.errors import BadInput, TooLarge
from framein_engine.shot.pictures import read_colour, read_identity, read_mask
from tests.support import RED, disc, psnr

CLEAN = np.dstack(np.broadcast_arrays(np.arange(48) * 5, np.arange(32)[:, None] * 7, 90)).astype(np.uint8)
GREY = CLEAN[..., 0]
MASK = np.pad(np.full((10, 20), 255, np.uint8), ((2, 20), (8, 20)))


def saved(tmp_path, image, name="picture.png", **options):
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(tmp_path / name, **options)
    return tmp_path / name, "picture"


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


def profile_with_red_and_green_swapped():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile.replace(b"rXYZ", b"temp").replace(b"gXYZ", b"rXYZ").replace(b"temp", b"gXYZ")


@pytest.mark.parametrize(
    ("image", "name", "options"),
    [
        (np.rot90(CLEAN), "a.jpg", {"exif": turned(), "quality": 100, "subsampling": 0}),
        (np.rot90(CLEAN), "a.tif", {"exif": turned()}),
        (Image.fromarray(CLEAN).convert("CMYK"), "a.jpg", {"quality": 100, "subsampling": 0}),
        (Image.fromarray(CLEAN).convert("CMYK"), "a.tif", {}),
        (CLEAN, "a.webp", {"lossless": True}),
        (CLEAN, "misnamed.png", {"format": "BMP"}),
        (np.dstack([CLEAN, np.full_like(GREY, 255)]), "a.png", {}),
        (CLEAN[..., [1, 0, 2]], "a.png", {"icc_profile": profile_with_red_and_green_swapped()}),
    ],
    ids=["exif", "exif tiff", "cmyk", "cmyk tiff", "webp", "misnamed", "opaque alpha", "profile"],
)
def test_colour_pictures(tmp_path, image, name, options):
    assert psnr(read_colour(*saved(tmp_path, image, name, **options)), CLEAN) > 45


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("picture", [CLEAN, GREY], ids=["colour", "grey"])
def test_sixteen_bits(tmp_path, picture, suffix):
    deep = picture.astype(np.uint16) * 257
    cv2.imwrite(tmp_path / f"a{suffix}", deep[..., ::-1] if picture is CLEAN else deep)
    expected = np.broadcast_to(np.atleast_3d(picture), CLEAN.shape)
    assert np.array_equal(read_colour(tmp_path / f"a{suffix}", "a"), expected)


def test_an_srgb_profile_changes_nothing(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert np.array_equal(read_colour(*saved(tmp_path, CLEAN, icc_profile=profile)), CLEAN)


def test_grey_and_palette(tmp_path):
    assert np.array_equal(read_colour(*saved(tmp_path, GREY)), np.dstack([GREY] * 3))
    palette = Image.fromarray(CLEAN).quantize(200)
    assert np.array_equal(read_colour(*saved(tmp_path, palette)), palette.convert("RGB"))


def test_a_transparent_plate_shows_black_not_junk(tmp_path):
    plate = read_colour(*saved(tmp_path, np.dstack([CLEAN, MASK])))
    assert np.array_equal(plate, CLEAN * (MASK > 0)[..., None])


def test_junk_colour_under_an_identity_is_dropped(tmp_path):
    clean = disc(20, RED) * (disc(20, RED)[..., 3:] > 0)
    junk = np.where(clean[..., 3:] > 0, clean, np.uint8([0, 255, 255, 0]))
    identity = read_identity(*saved(tmp_path, junk))
    assert np.array_equal(np.dstack([identity.colour, identity.alpha]), clean)


def test_an_opaque_identity_has_no_alpha(tmp_path):
    assert read_identity(*saved(tmp_path, np.dstack([CLEAN, np.full_like(GREY, 255)]))).alpha is None


@pytest.mark.parametrize(
    "image",
    [
        MASK,
        MASK // 255,
        MASK > 0,
        MASK.astype(np.uint16) // 255,
        MASK.astype(np.uint16) * 257,
        np.dstack([MASK] * 3),
        np.dstack([CLEAN * 0, MASK]),
        np.dstack([CLEAN, MASK]),
        np.dstack([MASK, MASK, MASK, np.full_like(MASK, 255)]),
        Image.fromarray(np.dstack([MASK // 2, MASK * 0, MASK * 0])).quantize(2),
    ],
    ids=["grey", "0/1", "1 bit", "16-bit 0/1", "16 bits", "rgb", "alpha", "alpha on colour", "opaque", "labels"],
)
def test_masks(tmp_path, image):
    assert np.array_equal(read_mask(*saved(tmp_path, image)), MASK)


def test_a_mask_saved_as_jpeg_has_no_ripples(tmp_path):
    assert np.array_equal(read_mask(*saved(tmp_path, MASK, "mask.jpg")), MASK)


def test_empty_cutouts_are_refused(tmp_path):
    with pytest.raises(BadInput, match="is empty"):
        read_mask(*saved(tmp_path, MASK * 0))
    with pytest.raises(BadInput, match="wholly transparent"):
        read_identity(*saved(tmp_path, np.dstack([CLEAN, MASK * 0])))


def test_an_unread_format_says_what_to_save(tmp_path):
    (tmp_path / "a.exr").write_bytes(b"\x76\x2f\x31\x01\x02" + bytes(400))
    with pytest.raises(BadInput, match="Save it as PNG, JPEG"):
        read_colour(tmp_path / "a.exr", "a")


def test_a_cut_off_file_is_not_half_read(tmp_path):
    path, label = saved(tmp_path, np.random.default_rng(0).integers(0, 255, (64, 64, 3), np.uint8))
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(BadInput, match="is damaged"):
        read_colour(path, label)


@pytest.mark.parametrize("size", [(20_000, 10), (12_000, 12_000), (60_000, 60_000)])
def test_a_huge_picture_is_refused_from_its_header(tmp_path, size):
    path, label = saved(tmp_path, CLEAN)
    png = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", *size) + png[24:29]
    path.write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(TooLarge, match="Scale it down"):
        read_colour(path, label)
