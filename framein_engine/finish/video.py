"""H.264 files that show the same colours as their frames."""

from fractions import Fraction
from pathlib import Path

import av
from av.video.reformatter import ColorRange, Colorspace

from ..arrays import Picture, Size

BT709, SRGB_TRANSFER = 1, 13  # as ITU-T H.273 numbers them


def frame_rate(fps: float) -> Fraction:
    """23.976 and 29.97 are how people write 24000/1001 and 30000/1001."""
    ntsc = Fraction(round(fps * 1.001) * 1000, 1001)
    return ntsc if fps % 1 and abs(ntsc - fps) < 0.005 else Fraction(fps).limit_denominator(1000)


class VideoWriter:
    def __init__(self, path: Path, size: Size, fps: float, pixel_aspect: float = 1) -> None:
        self._file = av.open(path, "w", options={"movflags": "faststart"})
        self._stream = self._file.add_stream("libx264", frame_rate(fps), {"crf": "17", "preset": "superfast"})
        codec = self._stream.codec_context
        codec.width, codec.height = size
        # Halved chroma plays everywhere, but cannot hold an odd size.
        codec.pix_fmt = self._format = "yuv444p" if size[0] % 2 or size[1] % 2 else "yuv420p"
        codec.sample_aspect_ratio = Fraction(pixel_aspect).limit_denominator(1000)
        codec.colorspace, codec.color_primaries, codec.color_trc = BT709, BT709, SRGB_TRANSFER
        codec.color_range = ColorRange.MPEG

    def add(self, picture: Picture) -> None:
        frame = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(
            format=self._format, dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
        )
        self._file.mux(self._stream.encode(frame))

    def close(self) -> None:
        try:
            self._file.mux(self._stream.encode())
        finally:
            self._file.close()
