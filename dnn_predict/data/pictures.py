"""Image files of any size and colour mode, as one array."""

import contextlib
import logging
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from dnn_predict.data.dataset import USUAL_SIDE
from dnn_predict.errors import InputError
from dnn_predict.memory import require_bytes

log = logging.getLogger(__name__)

FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
SUFFIXES = {suffix for suffix, name in Image.registered_extensions().items() if name in FORMATS}
DRAFT_MARGIN = 4  # the decoder shrinks crudely, so it leaves this factor to the resampling
BACKGROUND = (128, 128, 128)  # behind transparent pixels: drawings in black or in white both show on it
DEEP_MODES = ("I", "F")  # how the names of those with more than 8 bits begin
QUARTER_TURNS = (5, 6, 7, 8)  # of the EXIF orientations


def read_pictures(files: Sequence[Path], side: int | None = None) -> np.ndarray:
    """`(files, channels, height, width)`, with one channel if all are grey. Bytes, unless a file is deeper."""
    sizes, modes = zip(*map(_header, files), strict=True)
    width, height = _common_size(sizes, side)
    channels = 1 if all(Image.getmodebase(mode) == "L" for mode in modes) else 3
    dtype = np.dtype(np.float32 if any(mode.startswith(DEEP_MODES) for mode in modes) else np.uint8)
    # Dividing them into splits takes a second copy.
    task = f"reading {len(files):,} images at {width} x {height} pixels"
    require_bytes(2 * len(files) * channels * height * width * dtype.itemsize, task)
    pictures = np.empty((len(files), channels, height, width), dtype)
    for row, file in enumerate(files):
        pictures[row] = _pixels(file, (width, height))[:channels]
    return pictures[:, :1].copy() if all((each == each[0]).all() for each in pictures) else pictures


def read_like(file: Path, shape: Sequence[int]) -> np.ndarray:
    """One more image for those that were read at this `(channels, height, width)`, in float32."""
    channels, height, width = shape
    pixels = _pixels(file, (width, height))
    if len(pixels) > channels:
        pixels = np.asarray(Image.fromarray(pixels.transpose(1, 2, 0)).convert("L"))
    return np.broadcast_to(pixels, shape).astype(np.float32)


@contextlib.contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        # Given a path, Pillow maps the file into memory, and then garbles a TIFF that has to be turned.
        with file.open("rb") as stream, Image.open(stream, formats=FORMATS) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = "it is damaged, or not an image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"cannot read {file}: {reason}") from None


def _header(file: Path) -> tuple[tuple[int, int], str]:
    """The upright size, and the colour mode."""
    with _opened(file) as image:
        turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation) in QUARTER_TURNS
        return (image.height, image.width) if turned else image.size, image.mode  # Pillow turns a TIFF's size itself


def _common_size(sizes: Sequence[tuple[int, int]], side: int | None) -> tuple[int, int]:
    """A square of that side; or else the median width and height, scaled down to fit USUAL_SIDE."""
    if side:
        return side, side
    width, height = (statistics.median_low(lengths) for lengths in zip(*sizes, strict=True))
    scale = min(1, USUAL_SIDE / max(width, height))
    size = max(1, round(scale * width)), max(1, round(scale * height))
    if resized := len(sizes) - Counter(sizes)[size]:
        log.warning(
            "%d of %d images are resized to %d x %d pixels; data.size sets another side", resized, len(sizes), *size
        )
    return size


def _pixels(file: Path, size: tuple[int, int]) -> np.ndarray:
    with _opened(file) as image:
        # A large JPEG decodes far faster at a reduced scale.
        image.draft(None, (DRAFT_MARGIN * max(USUAL_SIDE, *size),) * 2)
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith(DEEP_MODES):  # Pillow would clip these at 255
            deep = np.asarray(upright, np.float32) / (1 if upright.mode == "F" else 257)
            if not np.isfinite(deep).all():
                raise ValueError("it holds values that are NaN or infinite")
            return np.asarray(Image.fromarray(deep).resize(size, Image.Resampling.BILINEAR))[None]
        if upright.has_transparency_data:
            upright = Image.alpha_composite(Image.new("RGBA", upright.size, BACKGROUND), upright.convert("RGBA"))
        return np.asarray(upright.convert("RGB").resize(size, Image.Resampling.BILINEAR)).transpose(2, 0, 1)
