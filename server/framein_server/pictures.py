"""JPEGs, for previews and slow links."""

import io

from PIL import Image


def to_jpeg(image: Image.Image, width: int | None = None) -> bytes:
    if width:
        image.thumbnail((width, image.height))
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90, subsampling="4:4:4")
    return file.getvalue()
