"""Shrinks and compares screenshots of elements that have no text, such as icons."""

import base64
import io

from PIL import Image, ImageChops, ImageFilter

_STORED, _COMPARED = (96, 96), (24, 24)
_BORDER = 0.12
"""The share of each side that is left out, since a redesign changes borders and corners."""


def encode(png: bytes) -> str:
    image, file = Image.open(io.BytesIO(png)).convert("RGB"), io.BytesIO()
    image.thumbnail(_STORED)
    image.save(file, "PNG", optimize=True)
    return base64.b64encode(file.getvalue()).decode()


def similarity(one: str, other: str) -> float:
    """Scores from 0 to 1, by the spot where they differ most: a plus is not nearly a minus."""
    first, second = _foreground(one), _foreground(other)
    if not (first and second) or abs(_aspect(first) - _aspect(second)) > 0.08:
        return 0
    small = (image.resize(_COMPARED).filter(ImageFilter.BoxBlur(1)) for image in (first, second))
    return 1 - max(ImageChops.difference(*small).tobytes()) / 255


def _foreground(picture: str) -> Image.Image | None:
    """Crops to what stands out from the background. None for a grey blank, like any other."""
    image = Image.open(io.BytesIO(base64.b64decode(picture))).convert("RGB")
    border = round(min(image.size) * _BORDER)
    image = image.crop((border, border, image.width - border, image.height - border))
    background = Image.new("RGB", image.size, image.getpixel((0, image.height // 2)))
    difference = ImageChops.difference(image, background).convert("L")
    box = difference.point(lambda level: 255 if level > 40 else 0).getbbox()
    if box:
        return image.crop(box)
    return image if background.convert("HSV").tobytes()[1] > 100 else None


def _aspect(image: Image.Image) -> float:
    return image.width / (image.width + image.height)
