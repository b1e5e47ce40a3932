"""One image, however it is stored, as upright RGB pixels."""

import io
import math
import struct
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from cganuc_tf.data.image_depth import (
    SampleFormat,
    get_array_format,
    get_file_format,
    get_image_format,
    measure_bit_depth,
    scale_samples,
)
from cganuc_tf.errors import UserError

MAX_IMAGE_PIXELS = 64_000_000
MAX_IMAGE_BYTES = 512 * 1024**2
# Pillow would hand some other formats, such as EPS, to outside programs.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")
SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".bmp", ".gif", ".tif", ".tiff", ".ppm", ".pgm", ".avif"}

type Content = Path | bytes | np.ndarray | Image.Image


class BrokenImage(UserError):
    """An image that cannot be decoded. The message is its name and the cause."""


def read_header(name: str, content: Content) -> tuple[int, bool]:
    """Returns the longer side in pixels, and whether the bit depth must be measured from the samples."""
    with _open_image(name, content) as (image, sample_format):
        return max(_get_size(image)), not sample_format.is_declared


def read_bit_depth(name: str, content: Content) -> int:
    """Returns `measure_bit_depth` of the image's samples."""
    with _open_image(name, content) as (image, sample_format):
        return measure_bit_depth(_read_samples(image, sample_format)[0], sample_format)


def decode_image(name: str, content: Content, bit_depth: int | None = None) -> np.ndarray:
    """Returns upright uint8 `[height, width, 3]`, composited on white. `bit_depth` is that of `scale_samples`."""
    with _open_image(name, content) as (image, sample_format):
        colors, alpha = _read_samples(image, sample_format)
        colors = scale_samples(colors, sample_format, bit_depth)
        colors = colors if colors.shape[2] == 3 else colors.repeat(3, axis=2)
        if alpha is None:
            return colors
        foreground = Image.fromarray(np.dstack([colors, alpha]))
        return np.asarray(Image.alpha_composite(Image.new("RGBA", foreground.size, "white"), foreground).convert("RGB"))


def _read_samples(image: Image.Image | np.ndarray, sample_format: SampleFormat) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns the upright `[height, width, 1 or 3]` color samples, and the uint8 alpha channel if there is one."""
    if isinstance(image, np.ndarray):
        samples = np.atleast_3d(image)
        if samples.shape[2] in (1, 3):
            return samples, None
        if not sample_format.is_declared:  # alpha spans the type's range, whatever the colors' bit depth
            return samples[..., :-1], (samples[..., -1] // 256).astype(np.uint8)
        samples = scale_samples(samples, sample_format, None)
        return samples[..., :-1], samples[..., -1]
    image = ImageOps.exif_transpose(image)
    key = image.info.get("transparency")
    if image.mode.startswith(("I", "F")):  # Pillow's conversion to RGB clips these
        samples = np.asarray(image)[..., None]
        if sample_format.bits == 32:  # Pillow reads unsigned 32-bit samples as signed
            samples = samples.view(np.uint32)
        if key is None:
            return samples, None
        return samples * (samples != key), np.where(samples[..., 0] == key, 0, 255).astype(np.uint8)
    if sample_format.is_truncated and key is not None:
        raise ValueError("its 16-bit transparent color is unsupported; convert it to RGBA")
    if image.mode == "CMYK":  # rounds down, as TensorFlow's JPEG decoder does in `serve_files`
        inverted = 255 - np.asarray(image, np.uint16)
        return (inverted[..., :3] * inverted[..., 3:] // 255).astype(np.uint8), None
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB")), None
    samples = np.asarray((image.convert("LA") if image.mode == "La" else image).convert("RGBA"))
    return samples[..., :3], samples[..., 3]


@contextmanager
def _open_image(name: str, content: Content) -> Iterator[tuple[Image.Image | np.ndarray, SampleFormat]]:
    """Checks the size from the header, and reports the block's decoding errors as `BrokenImage`."""
    too_large = f"{name} has more than the limit of {MAX_IMAGE_PIXELS:,} pixels. Shrink it, or leave it out."
    try:
        with warnings.catch_warnings(action="ignore"), ExitStack() as stack:
            image: Image.Image | np.ndarray
            if isinstance(content, np.ndarray):
                _check_array(content)
                image, sample_format = content, get_array_format(content)
            elif isinstance(content, Image.Image):
                image, sample_format = content, get_image_format(content)
            else:
                file = io.BytesIO(content) if isinstance(content, bytes) else content
                image = stack.enter_context(Image.open(file, formats=FORMATS))
                sample_format = get_file_format(image)
            if math.prod(_get_size(image)) > MAX_IMAGE_PIXELS:
                raise UserError(too_large)
            yield image, sample_format
    except UserError:
        raise
    except Image.DecompressionBombError:
        raise UserError(too_large) from None
    except Image.UnidentifiedImageError:
        raise BrokenImage(f"{name} (not an image of a known format)") from None
    except (OSError, ValueError, SyntaxError, EOFError, TypeError, struct.error) as error:
        raise BrokenImage(f"{name} ({error})") from None


def _get_size(image: Image.Image | np.ndarray) -> tuple[int, ...]:
    return image.shape[:2] if isinstance(image, np.ndarray) else image.size


def _check_array(pixels: np.ndarray) -> None:
    if pixels.ndim not in (2, 3) or pixels.shape[2:] > (4,) or not pixels.size or pixels.dtype.kind not in "biuf":
        raise ValueError(f"it is {pixels.dtype} {pixels.shape}, not numbers as [height, width, 1 to 4 channels]")
